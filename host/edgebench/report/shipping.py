"""Hands over a model with all that an application needs to run it as it was measured."""

import dataclasses
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from edgebench.artifacts.artifact import Artifact
from edgebench.basics.errors import InputError, suggestion
from edgebench.basics.files import write_atomically
from edgebench.report.answer import Answer, answer_to
from edgebench.report.contents import Contents
from edgebench.report.decision import Decision, Limits
from edgebench.report.documents import flat_record
from edgebench.report.entries import Entry
from edgebench.report.figures import printable
from edgebench.results.store import Run

PREPROCESS, LABELS, RUNTIME = "preprocess.yaml", "labels.txt", "runtime.json"
SETTINGS = ("format", "precision", "backend", "runtime", "runtime_version", "provider", "threads")
MEASURED = ("device", "median_ms", "peak_mib", "data", "samples", "metric", "score", "warnings", "run")
PREPROCESS_HEADER = """\
# How samples became this model's input; `bench run --preprocess` reads this file.
# Images: resize to size / crop_fraction, keep the centre, put the channels in channel_order,
# scale to 0..1 (bytes: divide by 255) unless rescale is false, subtract mean, divide by std.
# An input with a scale in runtime.json then takes round(value / scale) + zero_point.
"""


@dataclass(frozen=True)
class Shipment:
    model: Path
    files: list[Path]  # the model's included
    description: str
    remarks: list[str]


def pick(
    run: Run, name: str | None, settings: Mapping[str, object], limits: Limits | None
) -> tuple[Entry, Answer | None]:
    """The record that is meant, and the answer if that chose it. `settings` are fields that it must have."""
    contents = Contents([run], limits)
    entries = contents.entries
    if not entries:
        raise InputError(f"{run.folder} has no records, so there is nothing to export.")
    for field, wanted in {"name": name, **settings}.items():
        known = list(dict.fromkeys(str(getattr(entry.record, field)) for entry in entries))
        if wanted is not None and str(wanted) not in known:
            hint = suggestion(str(wanted), known)
            raise InputError(f"The run {run.folder.name} has no such record with {field} '{wanted}'. {hint}")
        entries = [entry for entry in entries if wanted in (None, getattr(entry.record, field))]
    measured = [entry for entry in entries if entry.measured]
    if not measured:
        raise InputError(f"{entries[0].label} was not measured, so it is not exported: {entries[0].record.error}")
    if len(devices := dict.fromkeys(entry.record.device for entry in measured)) > 1:
        raise InputError(f"The run has several devices: {', '.join(devices)}. Choose one with --device.")
    answers = [answer for answer in contents.answers if answer.decision.device in devices]
    if name is None and (best := answers[0].decision).choice and best.choice not in measured:
        # The choice ran with other settings, so decide again among those asked for.
        answers = [answer_to(Decision(measured, best.limits, searched=False))]
    for answer in answers:
        if (choice := answer.decision.choice) and choice in measured and (name or answer.tone != "negative"):
            return choice, answer
    if name is None:
        names = ", ".join(dict.fromkeys(entry.name for entry in measured))
        raise InputError(f"{answers[0].claim}. Name the model to export: one of {names}.")
    return min(measured, key=lambda entry: entry.record.median_ms or 0), None


def ship(entry: Entry, answer: Answer | None, folder: Path, force: bool) -> Shipment:
    from edgebench.artifacts.reading import read_artifact  # It imports the formats' libraries.

    record = entry.record
    if not record.artifact or not Path(record.artifact).is_file():
        raise InputError(f"The file of {entry.name} is gone from {entry.run.folder}. Make the run again.")
    artifact = read_artifact(Path(record.artifact))
    copies, texts = [artifact.path.name, *artifact.companions], _texts(entry, artifact)
    taken = [name for name in (*copies, PREPROCESS, LABELS, RUNTIME) if (folder / name).exists()]
    if taken and not force:
        raise InputError(f"{folder} already has {', '.join(taken)}. Name another folder with -o, or add --force.")
    try:
        for name in copies:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(artifact.path.parent / name, folder / name)
        for name in (PREPROCESS, LABELS, RUNTIME):
            if name in texts:
                write_atomically(folder / name, texts[name])
            else:  # One left from another model would pass for this one's.
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}. Name another with -o.") from None
    remarks = [answer.sentence, *answer.remarks] if answer else [*map(printable, record.warnings)]
    remarks += [f"The run has nothing to put in {name}." for name in (PREPROCESS, LABELS) if name not in texts]
    description = printable(f"{record.name} for {record.backend} on {record.device}, from {entry.run.folder.name}")
    return Shipment(folder / copies[0], [folder / name for name in (*copies, *texts)], description, remarks)


def _texts(entry: Entry, artifact: Artifact) -> dict[str, str]:
    details, flat = entry.record.details, flat_record(entry)
    inputs = [dataclasses.replace(t, shape=tuple(details.shapes.get(t.name, t.shape))) for t in artifact.inputs]
    runtime = {
        "model": artifact.path.name,
        "sha256": artifact.sha256,
        **{field: flat[field] for field in SETTINGS},
        "inputs": [dataclasses.asdict(tensor) for tensor in inputs],
        "outputs": [dataclasses.asdict(tensor) for tensor in artifact.outputs],
        "measured": {field: flat[field] for field in MEASURED},
    }
    texts = {RUNTIME: json.dumps(runtime, indent=2, ensure_ascii=False) + "\n"}
    if details.preprocess:
        given = {key: value for key, value in details.preprocess.items() if value is not None}
        if "size" in given and "audio" not in given:
            given.setdefault("rescale", True)  # Unsaid, it would be left to the model's metadata, which may be lost.
        texts[PREPROCESS] = PREPROCESS_HEADER + yaml.safe_dump(given, sort_keys=False, default_flow_style=None)
    # Names from a test set that lacks some classes would be taken for those of the wrong outputs.
    widths = {2 if width == 1 else width for tensor in artifact.outputs for width in tensor.shape[1:] or (1,)}
    if details.classes and (artifact.classes or len(details.classes) in widths):
        texts[LABELS] = "".join(f"{printable(name)}\n" for name in details.classes)
    return texts
