"""What was found on this machine, kept until its processor, Python or runtimes change."""

import importlib.util
import sys
from pathlib import Path

from edgebench import __version__
from edgebench.artifacts.target import is_cpu
from edgebench.basics.files import key_digest, write_atomically
from edgebench.basics.folders import cache_folder
from edgebench.devices.registry import Findings
from edgebench_agent.wire import agent_pb2 as pb

_RUNTIME_PACKAGES = ("onnxruntime", "ai_edge_litert")


def recall(description: pb.Description) -> Findings | None:
    try:
        return Findings.model_validate_json(_path(description).read_bytes())
    except (OSError, ValueError):
        return None


def remember(description: pb.Description, findings: Findings) -> None:
    # A runtime that did not run may only have lacked memory or disk at that moment: try it again next time.
    if not any(is_cpu(backend) for backend in findings.absent):
        write_atomically(_path(description), findings.model_dump_json())


def _path(description: pb.Description) -> Path:
    specs = [importlib.util.find_spec(package) for package in _RUNTIME_PACKAGES]
    # A file's time changes with each install, and is much quicker to read than a package's version.
    runtimes = [(spec.origin, Path(spec.origin).stat().st_mtime_ns) for spec in specs if spec and spec.origin]
    machine = description.facts.get("cpu"), list(description.cpu_features)
    return cache_folder("backends") / f"{key_digest(__version__, sys.executable, runtimes, machine)}.json"
