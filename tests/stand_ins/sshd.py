"""A real OpenSSH server on loopback, with one unprivileged user, in namespaces that change nothing on this machine."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

USER = "pi"
PASSWORD = "raspberry pie"
_PASSWORD_HASH = "$6$standin$/VtjY7lF/v5xInqTjZhGr9EkG/ZYQgQydP1Kk0nLrZ8K2WXZvw.d7LXCShD.T6OoJxtCUjiDYZC6Fwq2axv6k0"

# The outer namespace gives it accounts, shared memory and process numbers of its own; the inner one drops root.
_START = """
mount --bind "$1/passwd" /etc/passwd && mount --bind "$1/passwd.none" /etc/shadow && mount -t tmpfs shm /dev/shm &&
{ [ -z "$3" ] || mount -t tmpfs -o "size=$3m" disk "$2"; } &&
exec unshare --user --map-user=1000 --map-group=1000 /usr/sbin/sshd -D -e -f "$1/sshd_config"
"""


@dataclass
class Sshd:
    folder: Path
    home: Path
    port: int
    process: subprocess.Popen

    @property
    def address(self):
        return f"ssh://{USER}@127.0.0.1:{self.port}"

    @property
    def identity(self):
        return self.folder / "user_key"

    @property
    def host_key(self):
        return fingerprint(self.folder / "host_key")

    @property
    def add_arguments(self):
        """What follows `bench device add NAME`."""
        return [self.address, "--identity", str(self.identity), "--host-key", self.host_key]

    @property
    def ssh_options(self):
        """For OpenSSH's own ssh and scp."""
        known = self.folder / "known_hosts"
        known.write_text(f"[127.0.0.1]:{self.port} {public_key(self.folder / 'host_key')}")
        return ["-Fnone", f"-i{self.identity}", f"-oPort={self.port}", f"-oUserKnownHostsFile={known}"]

    def seen_inside(self, path):
        """How to reach, from outside, a path on a disk that only the stand-in has mounted."""
        return Path(f"/proc/{self.process.pid}/root{path}")

    def running(self):
        """Every process on the stand-in but the SSH server's own."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if not process.name().startswith("sshd") and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found


@contextmanager
def run_sshd(folder, *, config=(), home=None, shell="/bin/sh", disk_mb=None, port=None):
    """`config` holds further lines of sshd_config, which win over ours. `disk_mb` puts the home on so small a disk."""
    folder = Path(folder)
    home = Path(home or folder / "home")
    for needed in (folder, home):
        needed.mkdir(parents=True, exist_ok=True)
    port = port or free_port()
    _write_files(folder, home, shell, port, config)
    namespaces = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [
        "setpriv",
        "--pdeathsig",
        "KILL",
        *namespaces,
        "sh",
        "-c",
        _START,
        "sh",
        folder,
        home,
        str(disk_mb or ""),
    ]
    with (folder / "sshd.log").open("w") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
    try:
        while "Server listening" not in (said := (folder / "sshd.log").read_text()):
            assert process.poll() is None, f"sshd did not start: {said}"
            time.sleep(0.02)
        yield Sshd(folder, home, port, process)
    finally:
        inside = psutil.Process(process.pid).children() if process.poll() is None else []
        for first in inside:  # The namespace ends with its first process, and `unshare` waits for that.
            first.kill()
        if not inside:
            process.kill()
        process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def make_key(path, *, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "test", "-f", path], check=True)
    return path


def public_key(path):
    return Path(f"{path}.pub").read_text()


def fingerprint(path):
    listed = subprocess.run(["ssh-keygen", "-l", "-f", f"{path}.pub"], check=True, capture_output=True, text=True)
    return listed.stdout.split()[1]


def _write_files(folder, home, shell, port, config):
    for name in ("host_key", "user_key"):
        if not (folder / name).exists():
            make_key(folder / name)
    (folder / "authorized_keys").write_text(public_key(folder / "user_key"))
    (folder / "passwd").write_text(f"{USER}:{_PASSWORD_HASH}:1000:1000::{home}:{shell}\n")
    (folder / "passwd.none").touch()
    lines = [
        *config,
        f"ListenAddress 127.0.0.1:{port}",
        f"HostKey {json.dumps(str(folder / 'host_key'))}",
        f"AuthorizedKeysFile {json.dumps(str(folder / 'authorized_keys'))} .ssh/authorized_keys",
        "PasswordAuthentication no",
        "KbdInteractiveAuthentication no",
        "UsePAM no",
        "StrictModes no",  # The folders above a test's own are open to all.
        "PidFile none",
        "SetEnv EDGEBENCH_LOCK_FILE=/dev/shm/edgebench.lock",  # It shares this machine's /tmp, but is another device.
        "Subsystem sftp internal-sftp",
    ]
    (folder / "sshd_config").write_text("\n".join(lines) + "\n")
