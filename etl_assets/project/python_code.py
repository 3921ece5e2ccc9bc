"""The code that a function of the project runs, without its layout, comments and docstrings."""

import ast
import inspect
import textwrap
from pathlib import Path

from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.named_files import imported_by, module_files

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def code_of(project: ProjectSpec, reference: str) -> list[str]:
    """List the statements that `module:function` needs, in the project's own files.

    Nothing is imported. The module's other functions, such as checks, are left out. A module that
    it imports from the project's folder counts whole.
    """
    module, _, name = reference.partition(":")
    if function := project.origin.functions.get(reference):
        return [_source_of(function) or reference]
    *_, file = None, *module_files(project.folder, module)
    if not file:  # It is an installed package's.
        return [reference]
    needed = ast.Module(_needed_for(name, _parsed(file)), [])
    found = [ast.unparse(needed)]
    seen, pending = {file}, list(imported_by(project.folder, file, needed))
    while pending:
        if (other := pending.pop()) not in seen:
            seen.add(other)
            tree = _parsed(other)
            found.append(ast.unparse(tree))
            pending += imported_by(project.folder, other, tree)
    return sorted(found)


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
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, *_DEFINITIONS)):
            node.body = [each for each in node.body if not _is_constant(each)] or [ast.Pass()]
    return tree


def _is_constant(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _needed_for(name: str, tree: ast.Module) -> list[ast.stmt]:
    """List the statements that bind a name, those that they need, and all that do more."""
    statements = [part for each in tree.body for part in _one_name_each(each)]
    names, chosen = {name}, set[int]()
    while more := [
        place
        for place, each in enumerate(statements)
        if place not in chosen and _bound_by(each) in (None, *names)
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
