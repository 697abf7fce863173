"""Functions that a user names as file.py:function or package.module:function."""

import importlib
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import pydantic

from edgebench.basics.errors import BenchError, InputError, first_line, suggestion
from edgebench.basics.files import file_digest, key_digest
from edgebench.basics.settings import beside_file

_importing = threading.RLock()


def names_function(text: str) -> bool:
    return re.fullmatch(r"(.+\.py|\w+(\.\w+)*):[^\W\d]\w*", text) is not None


def function_beside_file(text: str, info: pydantic.ValidationInfo) -> str:
    place, _, name = text.rpartition(":")
    return f"{beside_file(place, info)}:{name}" if place.endswith(".py") else text


def load_function(reference: str) -> Callable[..., Any]:
    place, _, name = reference.rpartition(":")
    if place.endswith(".py") and not Path(place).is_file():
        raise InputError(f"Cannot find {place}. Check the path.")
    with _importing, blamed_on_user(place):
        module = _run_file(Path(place).absolute()) if place.endswith(".py") else importlib.import_module(place)
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        hint = suggestion(name, functions) if functions else "It defines none."
        raise InputError(f"{place} has no function '{name}'. {hint}")
    function: Callable[..., Any] = functions[name]
    return function


@contextmanager
def blamed_on_user(what: str) -> Iterator[None]:
    """Report a failure of the user's code in one line, with the place where it happened."""
    try:
        yield
    except BenchError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename in what] or frames
        place = f"{Path(theirs[-1].filename).name}, line {theirs[-1].lineno}"
        where = "" if isinstance(error, SyntaxError) else f" ({place})"
        raise InputError(f"{what} failed with {type(error).__name__}: {first_line(error)}{where}") from error


def _run_file(path: Path) -> ModuleType:
    name = f"edgebench_user_{key_digest(path, file_digest(path))}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # for the modules beside it
        sys.modules[name] = module
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
