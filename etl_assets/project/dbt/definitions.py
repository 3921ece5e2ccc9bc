"""Digests of a node's definition: its code, and the macros, vars and variables behind that.

They are made from the text as it is written. So SQL that only compiles differently from run to run
changes none, and neither do layout, comments or an upgrade of dbt.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2

from etl_assets.dialects import UNKNOWN
from etl_assets.project.sql.statements import tokens

_JINJA = jinja2.Environment()


@dataclass
class Code:
    """What a template says, whatever its layout."""

    tokens: list[Any] = field(default_factory=list)
    words: set[str] = field(default_factory=set)
    """The names and strings in its Jinja, by which it may reach a macro or a var."""
    variables: set[str] = field(default_factory=set)
    """The names that it gives to `env_var`."""
    builds_var_names: bool = False


def code_of(template: str) -> Code:
    """Read a template. A `config` call is left out, since dbt gives its result apart."""
    try:
        lexed = [(kind, text) for _, kind, text in _JINJA.lex(template)]
    except jinja2.TemplateSyntaxError:
        return Code([template], set(re.findall(r"\w+", template)))
    found, sql, span = Code(), "", list[str]()
    for kind, text in lexed:
        if kind == "data":
            sql += text
        elif kind in ("variable_end", "block_end"):
            if span[:2] != ["config", "("]:
                sql += "_jinja_"
                _add(found, span)
            span = []
        elif kind in ("name", "operator", "integer", "float", "string"):
            span.append(f"'{text[1:-1]}" if kind == "string" else text)
    found.tokens.append(tokens(sql, UNKNOWN))
    return found


def _add(code: Code, span: list[str]) -> None:
    """Add one expression or statement, in which a string begins with an apostrophe."""
    code.tokens.append(span)
    for place, token in enumerate(span):
        code.words |= {token.lstrip("'"), *re.findall(r"\w+", token)}
        argument = span[place + 2 : place + 4] if span[place + 1 : place + 2] == ["("] else []
        if token == "env_var" and argument:
            code.variables.add(argument[0].lstrip("'"))
        if token == "var" and argument[1:] and argument[1] in ("~", "+", "%", ".", "|"):
            code.builds_var_names = True


class Definitions:
    """The macros and vars of a project, which any node's code may reach."""

    def __init__(
        self,
        macros: Sequence[Sequence[str]],
        vars: Mapping[str, Mapping[str, Any]],
        variables: Mapping[str, str],
    ) -> None:
        self._vars, self._variables = vars, variables
        self._macros: dict[str, list[str]] = defaultdict(list)
        for name, template in macros:
            # `adapter.dispatch("x")` finds postgres__x and default__x, and a test x is test_x.
            for word in {name, name.partition("__")[2] or name}:
                self._macros[word].append(template)
        self._codes: dict[str, Code] = {}
        self._digests: dict[str, str] = {}
        self.variables: set[str] = set()
        """The environment's variables that any node has been found to read."""

    def _reach(self, package: str, own: Sequence[str]) -> tuple[set[str], dict[str, Any], set[str]]:
        """Find the macros, the vars and the environment's variables that templates may use."""
        vars = self._vars.get(package, {})
        reached, used, variables = set(own), dict[str, Any](), set[str]()
        pending, macros = list(own), set[str]()
        while pending:
            code = self._code(pending.pop())
            variables |= code.variables
            names = vars.keys() if code.builds_var_names else code.words & vars.keys()
            used |= {name: vars[name] for name in names}
            called = {each for word in code.words for each in self._macros.get(word, ())}
            macros |= called
            # A var's value is a template too.
            more = called | {value for name in names if isinstance(value := vars[name], str)}
            pending += more - reached
            reached |= more
        return macros, used, variables

    def digests(self, package: str, templates: Iterable[str]) -> dict[str, str]:
        """Hash these templates of a package, and apart from them each kind of thing they reach."""
        own = list(templates)
        macros, used, variables = self._reach(package, own)
        self.variables |= variables
        found = {"SQL": digest([self._digest(each) for each in own])}
        if macros:
            found["macro code"] = digest(sorted(map(self._digest, macros)))
        found |= {f"var {name}": digest(used[name]) for name in sorted(used)}
        return found | {
            f"variable {name}": digest(self._variables.get(name)) for name in sorted(variables)
        }

    def _code(self, template: str) -> Code:
        if template not in self._codes:
            self._codes[template] = code_of(template)
        return self._codes[template]

    def _digest(self, template: str) -> str:
        if template not in self._digests:
            self._digests[template] = digest(self._code(template).tokens)
        return self._digests[template]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
