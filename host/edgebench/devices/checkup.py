"""`bench device check`: tries each part of a device, and names the fix for each that fails."""

import os
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from edgebench.artifacts.target import is_cpu
from edgebench.basics.errors import BenchError, InputError
from edgebench.devices.connection import Blob, Connection
from edgebench.devices.dialing import Dialer
from edgebench.devices.registry import Device
from edgebench_agent.wire import agent_pb2 as pb

# Below the first of each, a small model and a few shards of data do not fit; below the second, a usual one may not.
_LEAST_DISK_MB, _ROOMY_DISK_MB = 50, 500
_LEAST_MEMORY_MIB, _ROOMY_MEMORY_MIB = 64, 200
_ROUND_TRIPS = 5

State = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Check:
    part: str
    state: State
    detail: str  # with the fix, unless all is well


def check_up(device: Device) -> list[Check]:
    try:
        connection = Connection(Dialer(device))
    except InputError:
        raise
    except BenchError as error:
        return [Check("link", "failed", str(error))]
    parts: dict[str, Callable[[Connection], list[Check]]] = {
        "link": _link,
        "disk": _disk,
        "memory": _memory,
        "backends": _backends,
        "sensors": _sensors,
    }
    checks = []
    with closing(connection):
        for part, check in parts.items():
            try:
                checks += check(connection)
            except BenchError as error:
                checks.append(Check(part, "failed", str(error)))
    return checks


def _link(connection: Connection) -> list[Check]:
    def round_trip_ms() -> float:
        started = time.perf_counter()
        connection.stub.FindMissing(pb.BlobList())
        return (time.perf_counter() - started) * 1e3

    median_ms = statistics.median(connection.retrying(round_trip_ms) for _ in range(_ROUND_TRIPS))
    return [Check("link", "ok", f"agent {connection.description.agent_version}, round trip {median_ms:.1f} ms")]


def _disk(connection: Connection) -> list[Check]:
    connection.push([Blob.of_bytes(os.urandom(64))])  # New each time, so that it is really written.
    if not connection.description.HasField("free_disk_bytes"):
        return [Check("disk", "ok", "writable")]
    free_mb = connection.description.free_disk_bytes / 1e6
    state = _grade(free_mb, _LEAST_DISK_MB, _ROOMY_DISK_MB)
    fix = ". Free some space, or name a folder on another disk with 'folder:' in a profile." if state != "ok" else ""
    return [Check("disk", state, f"{free_mb:,.0f} MB free{fix}")]


def _memory(connection: Connection) -> list[Check]:
    reading = _sense(connection)
    if not reading.HasField("available_bytes"):
        return [Check("memory", "warning", "The free memory cannot be read, so a model that is too large is killed.")]
    free_mib = reading.available_bytes / 2**20
    state = _grade(free_mib, _LEAST_MEMORY_MIB, _ROOMY_MEMORY_MIB)
    fix = ". Stop other programs on the device, such as its desktop." if state != "ok" else ""
    return [Check("memory", state, f"{free_mib:,.0f} MiB available{fix}")]


def _backends(connection: Connection) -> list[Check]:
    before = {backend.target.backend for backend in connection.backends}
    connection.discover()
    connection.remember()
    findings = connection.device.findings
    checks = [Check(backend.target.backend, "ok", backend.summary) for backend in findings.backends]
    for name, reason in findings.absent.items():
        if name in before or not findings.backends:
            fix = "Put that right on the device; adding it again repairs our own files."
            checks.append(Check(name, "failed", f"{reason.rstrip('.')}. {fix}"))
        elif is_cpu(name) or connection.device.installation:
            fix = "To have it, add the device again with a runtime for it: --wheel or --python."
            checks.append(Check(name, "warning", f"{reason.rstrip('.')}. {fix}"))
    return checks + [Check("note", "warning", text) for text in findings.notes]


def _sensors(connection: Connection) -> list[Check]:
    reading = _sense(connection)
    read = [f"{max(reading.temperatures_c.values()):.0f} °C"] if reading.temperatures_c else []
    read += [f"{max(reading.clocks_mhz.values()):.0f} MHz"] if reading.clocks_mhz else []
    read += [f"{rail.watts:.2f} W on {rail.name}" for rail in reading.rails if rail.is_total]
    read += [f"battery at {reading.battery_percent:.0f}%"] if reading.HasField("battery_percent") else []
    checks = [Check("sensors", "ok", ", ".join(read) or "none found; temperature and power will be left out")]
    for kind, reason in sorted(connection.description.unreadable_sensors.items()):
        checks.append(Check(kind, "warning", reason))
    if reading.under_voltage or reading.under_voltage_since_boot:
        state: State = "failed" if reading.under_voltage else "warning"
        when = "now" if reading.under_voltage else "since it started"
        checks.append(Check("power", state, f"Under-voltage {when}. Use a stronger power supply or a shorter cable."))
    if reading.throttled:
        checks.append(Check("cooling", "warning", "It is throttled now. Let it cool, or fit a heat sink or a fan."))
    return checks


def _sense(connection: Connection) -> pb.Reading:
    reading: pb.Reading = connection.retrying(lambda: connection.stub.Sense(pb.Nothing()))
    return reading


def _grade(value: float, least: float, roomy: float) -> State:
    return "failed" if value < least else "warning" if value < roomy else "ok"
