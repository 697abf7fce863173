"""CSV and TSV lists of files and their labels, as spreadsheets save them."""

import csv
import dataclasses
import io
import itertools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgebench.basics.errors import InputError
from edgebench.data.classes import few_of, index_names, sorted_names, tidy_name
from edgebench.data.dataset import Array, Source, Split
from edgebench.data.labels import tidy_labels
from edgebench.data.limits import MAX_TEXT_BYTES
from edgebench.data.sample_files import SAMPLE_SUFFIXES, file_source, with_labels
from edgebench.data.split_names import SPLIT_WORDS, choose_split
from edgebench.data.text_files import read_text

_LABEL_HEADINGS = (
    *("label", "labels", "classname", "labelname", "class", "category", "target", "y", "mask", "findinglabels"),
    *("classid", "labelid", "classindex", "tags"),
)
_FLAGS = {"true": "1", "false": "0"}
_MISSING = ("", "#n/a", "n/a", "na", "nan", "null", "#ref!", "#value!", "#name?", "#div/0!")
_PROBED_ROWS = 200


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def list_source(path: Path, split: Split) -> Source:
    headings, rows = _read_table(path)
    file_column = next(column for row in rows for column, cell in enumerate(row.cells) if _names_file(cell))
    if "split" in (keys := [_key(heading) for heading in headings]):
        rows = _rows_of_split(path, rows, keys.index("split"), split)
    files = [_find_file(path, row, file_column) for row in rows]
    columns = _label_columns(path, headings, rows, file_column)
    if not columns:
        return file_source(str(path), files)
    if _names_file(rows[0].cell(columns[0])):
        return file_source(str(path), files, [_find_file(path, row, columns[0]) for row in rows])
    source = with_labels(file_source(str(path), files), *_read_labels(path, headings, rows, columns))
    return dataclasses.replace(source, warnings=tuple(_doubts(path, files, source.classes or ())))


def _read_table(path: Path) -> tuple[list[str], list[Row]]:
    """The headings, if there are any, and the rows from the first that names a file."""
    text = read_text(path, MAX_TEXT_BYTES)

    def fit(delimiter: str) -> int:
        probed = itertools.islice(_rows(path, text, delimiter), _PROBED_ROWS)
        return sum(any(map(_names_file, row.cells)) * min(len(row.cells), 2) for row in probed)

    delimiter = max("\t;,|", key=fit)
    rows = list(_rows(path, text, delimiter if fit(delimiter) else " "))
    start = next((index for index, row in enumerate(rows) if any(map(_names_file, row.cells))), None)
    if start is None:
        raise InputError(
            f"{path} names no image or sound files. Write one row for each sample, such as 'cats/1.jpg,cat', with the "
            "file's extension. Save a table of numbers as an .npz file."
        )
    if (known := next((index for index in reversed(range(start)) if _are_headings(rows[index])), None)) is not None:
        return rows[known].cells, rows[known + 1 :]
    # Rows that lack a file but have another row's label are samples too, and will be refused by name.
    labels = {(column, cell) for row in rows[start:] for column, cell in enumerate(row.cells) if cell}
    while start and labels & set(enumerate(rows[start - 1].cells)):
        start -= 1
    # A title above the table has one cell; headings have as many as the rows.
    filled = [sum(map(bool, row.cells)) for row in rows[: start + 1]]
    has_headings = start > 0 and filled[start - 1] >= min(2, filled[start])
    return rows[start - 1].cells if has_headings else [], rows[start:]


def _are_headings(row: Row) -> bool:
    """pandas numbers the columns that have no names."""
    return row.cells in (["0", "1"], ["", "0", "1"]) or any(_key(cell) in _LABEL_HEADINGS for cell in row.cells)


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not cells[0].startswith("# "):
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Look for a quote that is not closed.") from None


def _rows_of_split(path: Path, rows: Sequence[Row], column: int, split: Split) -> list[Row]:
    for row in rows:
        if row.cell(column).lower() not in SPLIT_WORDS:
            raise InputError(f"{path}, line {row.line}: the split '{row.cell(column)}' is not train, val or test.")
    splits = [SPLIT_WORDS[row.cell(column).lower()] for row in rows]
    chosen = splits[0] if len(set(splits)) == 1 else choose_split(path, set(splits), split)
    return [row for row, its_split in zip(rows, splits, strict=True) if its_split == chosen]


def _find_file(path: Path, row: Row, column: int) -> str:
    cell = row.cell(column)
    if not _names_file(cell):
        shown = few_of(filter(None, row.cells))
        raise InputError(f"{path}, line {row.line} ({shown}) names no image or sound file. Correct or remove it.")
    written = os.path.expanduser(cell.replace("\\", "/"))
    for spelling in (written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))):
        if os.path.isfile(found := os.path.join(path.parent, spelling)):
            return found
    raise InputError(f"{path}, line {row.line}: there is no file {cell}. Paths are relative to the list's folder.")


def _label_columns(path: Path, headings: Sequence[str], rows: Sequence[Row], file_column: int) -> list[int]:
    keys = [_key(heading) for heading in headings]
    used = sorted({column for row in rows for column, cell in enumerate(row.cells) if cell} - {file_column})
    if headings and (spilt := next((row for row in rows if any(row.cells[len(headings) :])), None)):
        raise InputError(
            f"{path}, line {spilt.line} has more cells than there are headings. Put quotes round its text."
        )
    others = {key for column, key in enumerate(keys) if column != file_column}
    if named := next((key for key in _LABEL_HEADINGS if key in others and (key != "y" or "x" not in others)), None):
        if keys.count(named) > 1:
            raise InputError(f"{path} has two columns headed '{named}'. Remove or rename one.")
        return [keys.index(named)]
    if headings:
        used = [column for column in used if keys[column] not in ("", "unnamed0", "id", "index", "split")]
    if len(used) <= 1 or all(_number(row.cell(column)) in (0, 1) for row in rows for column in used):
        return used
    names = few_of(headings[column] if headings else f"column {column + 1}" for column in used)
    raise InputError(f"{path} has several columns that could be the labels: {names}. Head the right one 'label'.")


def _read_labels(
    path: Path, headings: Sequence[str], rows: Sequence[Row], columns: Sequence[int]
) -> tuple[Array, tuple[str, ...] | None, bool]:
    if len(columns) > 1:
        labels, classes, _ = tidy_labels(
            np.array([[_number(row.cell(at)) for at in columns] for row in rows]), str(path)
        )
        return labels, tuple(tidy_name(headings[column]) for column in columns) if headings else classes, True
    cells = [tidy_name(row.cell(columns[0])) for row in rows]
    if any("|" in cell for cell in cells):
        sets = [{name.strip() for name in cell.split("|")} - {""} for cell in cells]
        classes = sorted_names(name for names in sets for name in names)
        return np.array([[name in names for name in classes] for names in sets]), classes, False
    numbers = [_number(cell) for cell in cells]
    numeric = sum(number is not None for number in numbers)
    for row, cell in zip(rows, cells, strict=True):
        if not cell or cell.lower() in _MISSING[: None if numeric else 3]:
            raise InputError(f"{path}, line {row.line} has no label. Give it one, or remove the row.")
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
            raise InputError(
                f"{path}, line {row.line}: '{cell}' could be thousands or decimals. Write it without a comma."
            )
    if numeric == len(cells):
        return tidy_labels(np.array(numbers), str(path))
    return *index_names(cells), False


def _doubts(path: Path, files: Sequence[str], classes: Sequence[str]) -> Iterator[str]:
    if repeats := len(files) - len(set(files)):
        yield f"{repeats} rows of {path} repeat a file that is listed already. Each row counts as a sample."
    folded = Counter(name.casefold() for name in classes)
    if twins := [name for name in classes if len(name) > 1 and folded[name.casefold()] > 1]:
        yield f"{path} has labels that differ only in case: {few_of(twins)}."


def _number(cell: str) -> float | None:
    text = _FLAGS.get(cell.lower(), cell).replace(",", ".").replace("−", "-")
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else None


def _names_file(cell: str) -> bool:
    return cell.lower().endswith(SAMPLE_SUFFIXES)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())
