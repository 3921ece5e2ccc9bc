"""The code that a function of the project runs, without its layout, comments and docstrings."""

import ast
import inspect
import os
import re
import textwrap
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.named_files import imported_by, module_files

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_REFLECTING = {"globals", "eval", "sys.modules", ".getmembers", "getmembers"}
"""With these, code may reach any part of its module without naming it."""
_ADDING_FOLDERS = {"sys.path", ".addsitedir"}
"""With these, an import may start from any folder of the project."""
_FINDING_MODULES = {"import_module", ".import_module", "__import__", "exec", "runpy", "pkgutil"}
_FINDING_MODULES |= {"spec_from_file_location", ".spec_from_file_location"}
"""With these, it may reach any module of the project."""


def code_of(project: ProjectSpec, reference: str) -> list[str]:
    """List the statements that `module:function` needs, in the project's own files.

    Nothing is imported. The module's other functions, such as checks, are left out. A module that
    it imports from the project's folder counts whole, and so does a `.sql` file that it names.
    """
    module, _, name = reference.partition(":")
    if function := project.origin.functions.get(reference):
        return [_source_of(function) or reference]
    *_, file = None, *module_files(project.folder, module)
    if not file:  # It is an installed package's.
        return [reference]
    folder, tree = project.folder, _parsed(file)
    trees = {file: ast.Module(_needed_for(name, tree, _own_names(folder, file, tree)), [])}
    _add_imported([folder], trees)
    if _words_in(trees.values()) & _REFLECTING:
        trees[file] = tree
        _add_imported([folder], trees)
    if _words_in(trees.values()) & _ADDING_FOLDERS:
        above = {each for module in _files_in(folder, ".py") for each in module.parents}
        _add_imported([each for each in above if each.is_relative_to(folder)], trees)
    if _words_in(trees.values()) & _FINDING_MODULES:
        trees = {each: _parsed(each) for each in (file, *_files_in(folder, ".py"))}
    return sorted([*map(ast.unparse, trees.values()), *_named_sql(project, trees.values())])


def _add_imported(roots: Collection[Path], trees: dict[Path, ast.Module]) -> None:
    pending = list(trees)
    while pending:
        file = pending.pop()
        imported = {each for root in roots for each in imported_by(root, file, trees[file])}
        for other in imported - trees.keys():
            trees[other] = _parsed(other)
            pending.append(other)


def _words_in(trees: Iterable[ast.AST]) -> set[str]:
    """Collect the names that code uses, with those of modules and their attributes."""
    found = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.Name(word) | ast.alias(word) | ast.ImportFrom(str(word)):
                found.add(word.partition(".")[0])
            case ast.Attribute(ast.Name(owner), attribute):
                found |= {f"{owner}.{attribute}", f".{attribute}"}
            case ast.Attribute(_, attribute):
                found.add(f".{attribute}")
    return found


def _named_sql(project: ProjectSpec, trees: Iterable[ast.Module]) -> list[str]:
    """Read the `.sql` files whose names end as a text in the code does, which may be built on."""
    texts = (n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant))
    named = (each for each in texts if isinstance(each, str) and each.endswith(".sql"))
    if not (endings := tuple(re.split(r"[/\\*}]|%s", each)[-1] for each in named)):
        return []
    files = (each for each in _files_in(project.folder, ".sql") if each.name.endswith(endings))
    return [each.read_text(errors="replace") for each in files]


def _files_in(folder: Path, suffix: str) -> Iterator[Path]:
    """Yield the project's own such files: none that is hidden, installed or compiled by dbt."""
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names or "conda-meta" in folders or "manifest.json" in names:
            folders.clear()
            continue
        folders[:] = (each for each in folders if each[0] != "." and each != "node_modules")
        files = (Path(parent, each) for each in names if each.endswith(suffix) and each[0] != ".")
        yield from filter(Path.is_file, files)


def _source_of(function: object) -> str | None:
    """Give the code of a function that a project in Python holds, if Python still has it."""
    try:
        text = textwrap.dedent(inspect.getsource(function))  # type: ignore[arg-type]
        return ast.unparse(_without_docstrings(ast.parse(text)))
    except (OSError, TypeError, SyntaxError):
        return None


def _parsed(file: Path) -> ast.Module:
    try:
        return _without_docstrings(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):
        return ast.Module([], [])  # Its import fails, and says why.


def _without_docstrings(tree: ast.Module) -> ast.Module:
    if _words_in([tree]) & {"__doc__", ".__doc__", "getdoc", ".getdoc"}:
        return tree
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)):
            node.body = [each for each in node.body if not _is_constant(each)] or [ast.Pass()]
    return tree


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _own_names(folder: Path, file: Path, tree: ast.Module) -> set[str | None]:
    """Name what a module defines itself, or imports from the project's folder."""
    return {
        _bound_by(part)
        for each in tree.body
        for part in _one_name_each(each)
        if not isinstance(part, _IMPORTS) or any(imported_by(folder, file, ast.Module([part], [])))
    }


def _may_register(statement: ast.stmt, own: set[str | None]) -> bool:
    """Whether the project's code runs with a statement, as a decorator or a base class does."""
    match statement:
        case ast.ClassDef(bases=bases, keywords=keywords, decorator_list=decorators):
            run: list[ast.AST] = [*bases, *keywords, *decorators]
        case ast.FunctionDef() | ast.AsyncFunctionDef():  # Its decorator's arguments do not run.
            run = [getattr(each, "func", each) for each in statement.decorator_list]
        case _:
            run = [node.func for node in ast.walk(statement) if isinstance(node, ast.Call)]
    names = (node for each in run for node in ast.walk(each) if isinstance(node, ast.Name))
    return any(each.id in own for each in names)


def _needed_for(name: str, tree: ast.Module, own: set[str | None]) -> list[ast.stmt]:
    """List the statements that bind a name, those that they need, and all that do more."""
    statements = [part for each in tree.body for part in _one_name_each(each)]
    bound = [None if _may_register(each, own) else _bound_by(each) for each in statements]
    names, chosen = {None, name}, set[int]()
    while more := [
        place for place, each in enumerate(bound) if place not in chosen and each in names
    ]:
        chosen.update(more)
        nodes = (node for place in more for node in ast.walk(statements[place]))
        names |= {node.id for node in nodes if isinstance(node, ast.Name)}
    return [statements[place] for place in sorted(chosen)]


def _one_name_each(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        module, level = statement.module, statement.level
        return [ast.ImportFrom(module, [alias], level) for alias in statement.names]
    return [statement]


def _bound_by(statement: ast.stmt) -> str | None:
    """Give the one name that a statement defines, or None if it may do anything else."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]) if alias.name != "*":
            return alias.asname or alias.name.partition(".")[0]
    return None
