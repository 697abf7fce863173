"""`bench device`: add, list, show, check, remove and pack."""

import dataclasses
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from edgebench.basics.errors import InputError
from edgebench.cli.options import Json

if TYPE_CHECKING:
    from edgebench.devices.registry import Device

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, Argument(metavar="NAME", help="The device's name.")]
Profile = Annotated[
    str | None, Option("--profile", metavar="NAME", help="The kind of board. [default: recognized on the device]")
]
Python = Annotated[
    str | None, Option("--python", metavar="PATH", help="Also offer the runtimes of this interpreter of the device.")
]


@app.callback()
def device() -> None:
    """Register, inspect and remove devices.

    \b
    Example:
      bench device add pi ssh://pi@raspberrypi.local
    """


@app.command()
def add(
    name: Name,
    address: Annotated[
        str, Argument(metavar="ADDRESS", help="ssh://USER@HOST[:PORT], ssh://ALIAS, adb://SERIAL or grpc://HOST:PORT.")
    ],
    identity: Annotated[Path | None, Option("--identity", "-i", metavar="FILE", help="An SSH private key.")] = None,
    host_key: Annotated[
        list[str] | None, Option("--host-key", metavar="SHA256:...", help="Trust this host key without a prompt.")
    ] = None,
    python: Python = None,
    wheel: Annotated[
        list[Path] | None,
        Option("--wheel", metavar="FILE", help="Add a vendor's runtime, such as NVIDIA's onnxruntime-gpu."),
    ] = None,
    profile: Profile = None,
    delegate: Annotated[
        str | None, Option("--delegate", metavar="LIBRARY", help="A TFLite delegate's library on the device.")
    ] = None,
    delegate_option: Annotated[
        list[str] | None, Option("--delegate-option", metavar="KEY=VALUE", help="An option for that delegate.")
    ] = None,
) -> None:
    """Put the agent on a device, find its backends, and register it.

    Give the same name and address again to change its options or to repair it.

    \b
    Example:
      bench device add jetson-nano ssh://nvidia@nano.local
      bench device add pixel adb://28161FDH2000BT
    """
    from edgebench.api.devices import add_device
    from edgebench.cli.terminal import show, working

    if any("=" not in option for option in delegate_option or ()):
        raise InputError("--delegate-option takes KEY=VALUE, such as device=usb.")
    with working():
        added = add_device(
            name,
            address,
            identity=identity,
            host_keys=host_key or (),
            python=python,
            wheels=wheel or (),
            profile=profile,
            delegate=delegate,
            delegate_options=dict(option.split("=", 1) for option in delegate_option or ()),
        )
    _show_rows(_described(added))
    show(f"\nAdded {name}. Measure on it with: bench run --device {shlex.quote(name)}")


@app.command("list")
def list_(json: Json = False) -> None:
    """List the registered devices, without reaching them.

    \b
    Example:
      bench device list
    """
    from edgebench.api.devices import list_devices
    from edgebench.cli.terminal import show_json, working

    with working():
        devices = list_devices()
    if json:
        show_json({"devices": [_document(listed) for listed in devices]})
        return
    rows = [("NAME", "ADDRESS", "PROFILE", "BACKENDS")]
    for listed in devices:
        backends = " ".join(backend.target.backend for backend in listed.findings.backends)
        address = "this machine" if listed.transport == "local" else listed.address
        rows.append((listed.name, address, listed.profile or "", backends))
    _show_rows(rows)


@app.command("show")
def show_(name: Name, json: Json = False) -> None:
    """Show a device's hardware, and its backends with their limits.

    \b
    Example:
      bench device show local
    """
    from edgebench.api.devices import show_device
    from edgebench.cli.terminal import show_json, working

    with working():
        shown = show_device(name)
    if json:
        show_json(_document(shown))
    else:
        _show_rows(_described(shown))


@app.command()
def check(name: Name, json: Json = False) -> None:
    """Try a device's link, disk, memory, backends and sensors.

    It names the fix for each failure, and exits with 1 if there is one.

    \b
    Example:
      bench device check jetson-nano
    """
    from edgebench.api.devices import check_device
    from edgebench.cli.terminal import show_json, working

    with working():
        checks = check_device(name)
    ok = all(tried.state != "failed" for tried in checks)
    if json:
        show_json({"device": name, "ok": ok, "checks": [dataclasses.asdict(tried) for tried in checks]})
    else:
        _show_rows([(tried.state, tried.part, tried.detail) for tried in checks])
    raise typer.Exit(0 if ok else 1)


@app.command()
def remove(
    name: Name,
    delete_files: Annotated[
        bool | None,
        Option("--delete-files/--keep-files", help="What to do with our files on the device. [default: ask]"),
    ] = None,
) -> None:
    """Forget a device, and offer to delete what was put on it.

    \b
    Example:
      bench device remove jetson-nano --delete-files
    """
    from edgebench.api.devices import remove_device
    from edgebench.cli.terminal import show, working

    with working():
        remove_device(name, delete_files=delete_files)
    show(f"Removed {name}.")


@app.command()
def pack(
    name: Name,
    address: Annotated[str, Argument(metavar="ADDRESS", help="Where the agent will be reached: grpc://HOST:PORT.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The archive to write.")] = Path(
        "edgebench-agent.tar.gz"
    ),
    machine: Annotated[str, Option("--machine", metavar="NAME", help="aarch64 or x86_64.")] = "aarch64",
    listen: Annotated[
        str | None, Option("--listen", metavar="IP[:PORT]", help="Where it listens, if not at the address: behind NAT.")
    ] = None,
    python: Python = None,
    profile: Profile = None,
) -> None:
    """Pack a standing agent for a device without SSH.

    The archive holds Python, the runtimes, mutual-TLS credentials and a systemd unit.

    \b
    Example:
      bench device pack camera grpc://192.168.1.40:50051 -o agent.tar.gz
    """
    from edgebench.api.devices import pack_device
    from edgebench.cli.terminal import show, working

    with working():
        pack_device(name, address, output, machine=machine, profile=profile, python=python, listen=listen)
    show(
        f"Wrote {output}. It holds a secret key. Copy it to the device, and run there:\n"
        f"  sudo tar -xzf {shlex.quote(f'./{output.name}')} -C /opt\n"
        "  sudo chown -R $USER /opt/edgebench-agent\n"
        "  sudo cp /opt/edgebench-agent/edgebench-agent@.service /etc/systemd/system\n"
        "  sudo systemctl enable edgebench-agent@$USER\n"
        "  sudo systemctl restart edgebench-agent@$USER\n"
        f"Then here:\n  {shlex.join(['bench', 'device', 'add', name, address])}"
    )


def _document(shown: "Device") -> dict[str, object]:
    backends = [dataclasses.asdict(backend.target) | {"runner": backend.runner} for backend in shown.findings.backends]
    return {
        "name": shown.name,
        "address": shown.address,
        "profile": shown.profile,
        "facts": shown.facts,
        "backends": backends,
        "absent": shown.findings.absent,
        "notes": shown.findings.notes,
    }


def _described(shown: "Device") -> Iterable[tuple[str, str]]:
    from edgebench.artifacts.target import is_cpu

    yield from [("name", shown.name), ("address", shown.address)]
    if shown.profile:
        yield "profile", shown.profile
    yield from shown.facts.items()
    yield from (("host key", f"{key} ({label})") for label, key in shown.host_keys.items())
    if shown.installation:
        yield "our files", f"{shown.installation.root} ({shown.installation.size_bytes / 1e6:.0f} MB)"
    yield from ((backend.target.backend, backend.summary) for backend in shown.findings.backends)
    for backend, reason in shown.findings.absent.items():
        if shown.installation or is_cpu(backend):  # Most hosts have no CUDA, and need not be told.
            yield backend, f"not available: {reason}"
    yield from (("note", text) for text in shown.findings.notes)


def _show_rows(rows: Iterable[Sequence[str]]) -> None:
    """Aligned, and never cut or wrapped: paths and fingerprints are there to be copied."""
    from rich.cells import cell_len, set_cell_size

    listed = list(rows)
    widths = [max(map(cell_len, column)) for column in zip(*listed, strict=True)]
    for row in listed:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())
