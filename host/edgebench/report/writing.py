"""Writes a report in any of its formats."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from edgebench.basics.errors import InputError, suggestion
from edgebench.report.contents import Contents
from edgebench.report.decision import Limits
from edgebench.report.documents import csv_text, json_text
from edgebench.report.markdown import markdown_text
from edgebench.report.page import page_text
from edgebench.report.picture import DEFAULT_CHART, png_bytes, svg_text
from edgebench.results.store import Run, is_saved_in

TEXTS = {"html": page_text, "md": markdown_text, "csv": csv_text, "json": json_text}
PICTURES: dict[str, Callable[[Contents, str], str | bytes]] = {"png": png_bytes, "svg": svg_text}
FORMATS = [*TEXTS, *PICTURES]
COMPLETE_FORMATS = ("md", "csv", "json")  # They list every record.
SYNONYMS = {"htm": "html", "markdown": "md"}


def contents_for(format: str, newest_first: Iterable[Run], limits: Limits | None, unread: Sequence[str]) -> Contents:
    if format in COMPLETE_FORMATS:
        return Contents(list(newest_first), limits, unread)
    return Contents.abridged(newest_first, limits, unread)


def write_report(contents: Contents, format: str, path: Path, chart: str | None = None) -> Path:
    """`chart` picks the one that a picture shows."""
    if is_saved_in(path, contents.folders):
        raise InputError(f"{path} is part of a saved run. Name another file with -o.")
    content = render(contents, format, chart)
    try:
        # In place, not by renaming a scratch file: the path may be a link, a pipe or /dev/stdout.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file with -o.") from None
    return path


def render(contents: Contents, format: str, chart: str | None = None) -> str | bytes:
    if format in PICTURES:
        return PICTURES[format](contents, chart or DEFAULT_CHART)
    if chart:
        raise InputError(f"--chart is for png and svg, which show one chart, and not for {format}.")
    return TEXTS[format](contents)


def choose_file(format: str | None, output: str | Path) -> tuple[str, Path]:
    """The format and the file for what the user named. A folder gets report.FORMAT."""
    path = Path(output).expanduser()
    is_folder = path.is_dir() or str(output).endswith("/")
    format = choose_format(format, None if is_folder else path)
    return format, path / f"report.{format}" if is_folder else path


def choose_format(format: str | None, path: Path | None) -> str:
    """The one named, else the one that the file's ending stands for, else HTML."""
    named, ending = _format_name(format or ""), _format_name(path.suffix if path else "")
    if named and ending in FORMATS and named in FORMATS and ending != named:
        raise InputError(f"--format {named} does not fit the name {path}. Change one of them.")
    chosen = named or ending or "html"
    if chosen not in FORMATS:
        raise InputError(f"There is no report format '{chosen}'. {suggestion(chosen, FORMATS)}")
    return chosen


def _format_name(text: str) -> str:
    word = text.strip(". ").lower()
    return SYNONYMS.get(word, word)
