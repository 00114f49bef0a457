"""Where the wheel's files are, and the plugins that other wheels offer."""

import functools
import os
import warnings
from pathlib import Path

StrPath = str | os.PathLike[str]

ENTRY_POINT_GROUP = "opdock.plugins"


def prefix() -> Path:
    """The installation inside the package: headers, libraries, plugins and the command."""
    return Path(__file__).resolve().parent / "prefix"


def command() -> Path:
    return prefix() / "bin" / "opdock"


@functools.cache
def offered_folders() -> tuple[str, ...]:
    """The folder of each package that an entry point names. A broken one only warns."""
    # These take longer to import than all of opdock does.
    from importlib import metadata, util

    folders: set[str] = set()
    for entry in metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            spec = util.find_spec(entry.value)
            if spec is None or not spec.submodule_search_locations:
                raise ImportError(f"'{entry.value}' is not a package")
            folders.update(spec.submodule_search_locations)
        except Exception as error:
            warnings.warn(f"opdock skips the entry point '{entry.name}': {error}", stacklevel=3)
    return tuple(sorted(folders))


def plugin_path() -> str:
    """A value for `OPDOCK_PLUGIN_PATH` with which any host finds the plugins that wheels offer."""
    return ":".join(filter(None, [*offered_folders(), os.environ.get("OPDOCK_PLUGIN_PATH", "")]))


def command_environment() -> dict[str, str]:
    return {**os.environ, "OPDOCK_PLUGIN_PATH": plugin_path()}
