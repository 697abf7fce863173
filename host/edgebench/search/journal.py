"""The clock of a search, and all that it has decided. An interrupted search replays these, and so goes on."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from edgebench.basics import progress
from edgebench.basics.files import write_atomically

T = TypeVar("T")


class Journal:
    def __init__(self, path: Path, budget_s: float, started: float) -> None:
        stored: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {"spent_s": 0.0, "entries": {}}
        self.budget_s = budget_s
        self._path, self._entries = path, stored["entries"]
        self._started: float = started - stored["spent_s"]
        if self._entries:
            progress.note(f"Going on with an interrupted search, which had used {stored['spent_s']:.0f} s.")

    @property
    def left_s(self) -> float:
        return self.budget_s - (time.monotonic() - self._started)

    @property
    def is_empty(self) -> bool:
        return not self._entries

    def once(self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """Whatever depends on the clock or on a measurement must pass through here."""
        adapter = pydantic.TypeAdapter(kind)
        if name not in self._entries:
            self._entries[name] = adapter.dump_python(compute(), mode="json")
            self.save()
        return adapter.validate_python(self._entries[name])

    def save(self) -> None:
        write_atomically(self._path, json.dumps({"spent_s": self.budget_s - self.left_s, "entries": self._entries}))

    def discard(self) -> None:
        self._entries.clear()
        self._path.unlink(missing_ok=True)
