"""Where registered devices and caches live."""

import os
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    home = os.environ.get("EDGEBENCH_HOME")
    return Path(home).expanduser().absolute() / "config" if home else platformdirs.user_config_path("edgebench")


def cache_folder(kind: str) -> Path:
    """The folder for one kind of cached thing, created if need be.

    Deleting it loses only time, except for the copy of a --wheel whose original the user has deleted.
    """
    home = os.environ.get("EDGEBENCH_HOME")
    root = Path(home).expanduser().absolute() / "cache" if home else platformdirs.user_cache_path("edgebench")
    folder = root / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder
