"""Calls the Python functions that a project names as `module:function`."""

import importlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from etl_assets.errors import EtlError, quoting, suggestion

_importing = threading.RLock()
_folders: dict[Path, tuple[bool, set[str]]] = {}
"""Each with whether it was on the path before, and the modules that were loaded then."""
_versions: dict[Path, tuple[int, int] | None] = {}
"""The time and size of each module's file when it was imported."""


def function_named(reference: str, folder: Path) -> Callable[..., Any]:
    """Import the function of `module:function`, looking in the project's folder first."""
    module_name, _, name = reference.partition(":")
    with _importing, blaming(reference, folder):
        _enter(folder)
        module = importlib.import_module(module_name)
        for file in _modules_of(folder).values():
            _versions.setdefault(file, _version(file))
    top = module_name.partition(".")[0]
    found = Path(vars(sys.modules[top]).get("__file__") or "")
    if (own := folder / f"{top}.py").exists() and found.resolve() != own.resolve():
        raise EtlError.value_free(
            f"{own.name} has the name of a module that Python has loaded. Rename it."
        )
    if not callable(function := getattr(module, name, None)):
        known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        home = getattr(module, "__file__", None) or module_name
        raise EtlError.value_free(f'{home} has no function "{name}". {suggestion(name, known)}')
    return function


def _enter(folder: Path) -> None:
    """Make this the folder from which modules are imported, as its files are now.

    Two projects in one process may each have a module of the same name, so one's are forgotten
    for the other's. A project's own are forgotten once one of them has been edited.
    """
    for other in _folders.keys() - {folder}:
        _forget(_modules_of(other))
        was_on_path, _ = _folders.pop(other)
        sys.path[:] = [entry for entry in sys.path if was_on_path or entry != str(other)]
    if any(_version(file) != version for file, version in _versions.items()):
        _forget(_modules_of(folder))
    if folder not in _folders:
        _folders[folder] = (str(folder) in sys.path, set(sys.modules))
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _modules_of(folder: Path) -> dict[str, Path]:
    """Find those imported from a folder, less packages that the program had imported itself."""
    found, loaded = {}, _folders[folder][1] if folder in _folders else set(sys.modules)
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        if (
            top not in loaded
            and isinstance(file, str)
            and file.startswith((f"{folder / top}.py", f"{folder / top}/"))
        ):
            found[name] = Path(file)
    return found


def _forget(modules: Iterable[str]) -> None:
    """Forget these modules with their packages, which may have no file and yet refer to them."""
    packages = {name.partition(".")[0] for name in modules}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
    _versions.clear()


def _version(file: Path) -> tuple[int, int] | None:
    try:
        state = file.stat()
    except OSError:
        return None
    return state.st_mtime_ns, state.st_size


@contextmanager
def blaming(reference: str, folder: Path) -> Iterator[None]:
    """Turn what the user's code raises into one line that points into that code."""
    try:
        yield
    except EtlError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [
            f" at {Path(frame.filename).relative_to(folder)}:{frame.lineno}"
            for frame in frames
            if Path(frame.filename).is_relative_to(folder) and "site-packages" not in frame.filename
        ]
        raised = f"{reference} raised {type(error).__name__}{own[-1] if own else ''}"
        raise EtlError(
            quoting(f"{raised}: {error}", in_alert=f"{raised}."),
            transient=isinstance(error, ConnectionError),
        ) from None
