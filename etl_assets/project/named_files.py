"""The files that a table's definition names, and whose content is therefore a part of it."""

import ast
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from etl_assets.project.model.checks import PythonCheck, ShellCheck
from etl_assets.project.model.sources import PythonSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table

_SCRIPTS = (".py", ".sh", ".sql", ".r", ".js", ".rb", ".pl")
"""Other arguments of a program may be data, which changes from run to run."""
_OUTPUTS = (">", "-o", "--output")
_WORDS = re.compile(r""">|[^\s;&|()<>'"=]+""")


def named_files_digest(project: ProjectSpec, table: Table) -> str | None:
    """Hash its checks' SQL files and scripts, and its Python with what that imports from the
    project's folder. None if it names no file. The fingerprint covers its source's SQL."""
    contents = [text.encode() for text in check_files(project, table)]
    contents += [file.read_bytes() for file in _code_files(project.folder, table)]
    if not contents:
        return None
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in contents)).hexdigest()


def is_edited_since(project: ProjectSpec, table: Table, moment: float) -> bool:
    """Tell by their times whether any of those files has changed since this Unix time."""
    queries = (query for check in table.checks.values() for query in check.queries())
    files = [project.folder / query for query in queries if project.sql_text(query) != query]
    files += _code_files(project.folder, table)
    return any(file.stat().st_mtime > moment for file in files)


def check_files(project: ProjectSpec, table: Table) -> list[str]:
    """Read the `.sql` files that the table's checks name."""
    queries = (query for check in table.checks.values() for query in check.queries())
    return [text for query in queries if (text := project.sql_text(query)) != query]


def _code_files(folder: Path, table: Table) -> list[Path]:
    pending: list[Path] = []
    for part in (table.source, *table.checks.values()):
        if isinstance(part, PythonSource | PythonCheck):
            pending += module_files(folder, part.python.partition(":")[0])
        elif isinstance(part, ShellCheck):
            pending += _scripts(folder, part.shell)
    return _with_imported(folder, pending)


def script_digests(folder: Path, command: Sequence[str]) -> list[str]:
    """Hash the project's own files that a command runs."""
    scripts = _scripts(folder, command)
    homes = {folder, *(each.parent for each in scripts)}  # Python imports from a script's folder.
    files = sorted({each for home in homes for each in _with_imported(home, [*scripts])})
    return [hashlib.sha256(each.read_bytes()).hexdigest() for each in files]


def _scripts(folder: Path, command: Sequence[str]) -> list[Path]:
    """Find the scripts that a command names, also in `sh -c` and in the shell scripts it runs."""
    found = [folder / command[0]] if _is_in(folder, command[0]) else []
    pending = [command, *(_WORDS.findall(each) for each in command[1:] if " " in each)]
    seen = set[Path]()
    while pending:
        for file in set(_named_in(folder, pending.pop())) - seen:
            seen.add(file)
            if file.suffix == ".sh":
                pending.append(_WORDS.findall(file.read_text(errors="replace")))
    return sorted({*found, *seen})


def _named_in(folder: Path, words: Sequence[str]) -> Iterator[Path]:
    written = {word for before, word in pairwise(words) if before in _OUTPUTS}
    for before, word in pairwise(["", *words]):
        is_program = word.startswith("./") and not Path(word).suffix
        if before == "-m" and re.fullmatch(r"\w[\w.]{0,200}", word):
            yield from module_files(folder, f"{word}.__main__")
        elif word not in written and _is_in(folder, word):
            is_script = word.lower().endswith(_SCRIPTS)
            if is_script or (is_program and os.access(folder / word, os.X_OK)):
                yield folder / word


def _with_imported(folder: Path, pending: list[Path]) -> list[Path]:
    found: set[Path] = set()
    while pending:
        if (file := pending.pop()) not in found:
            found.add(file)
            with suppress(SyntaxError, ValueError):  # Its import fails, and says why.
                if file.suffix == ".py":
                    pending += imported_by(folder, file, ast.parse(file.read_bytes()))
    return sorted(found)


def _is_in(folder: Path, argument: str) -> bool:
    with suppress(OSError):  # An argument may be too long for a name.
        return not Path(argument).is_absolute() and (folder / argument).is_file()
    return False


def module_files(folder: Path, module: str) -> Iterator[Path]:
    """Yield the files in this folder that importing the module runs."""
    for part in filter(None, module.split(".")):
        folder /= part
        yield from filter(Path.is_file, (folder.with_suffix(".py"), folder / "__init__.py"))


def imported_by(folder: Path, file: Path, tree: ast.Module) -> Iterator[Path]:
    """Yield the files in this folder that the statements of a module import."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(folder, alias.name)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[min(node.level, len(file.parents)) - 1] if node.level else folder
            for alias in node.names:
                yield from module_files(start, f"{node.module or ''}.{alias.name}")
