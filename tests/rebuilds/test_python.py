"""Which edits of a project's files count as a change of a Python source."""

import pytest

from etl_assets.project.python_code import code_of

REGISTRY = "STEPS = []\ndef rows(): return [each() for each in STEPS]\n"
REGISTER = "def step(function): STEPS.append(function)\n"
RATES = {"lib/rates.py": "RATE = 1"}

COUNTING = {
    "a decorator": {"own.py": f"{REGISTRY}{REGISTER}@step\ndef one(): return 1"},
    "a call": {"own.py": f"{REGISTRY}{REGISTER}done = step(lambda: 1)"},
    "a subclass": {
        "own.py": "class A: ...\nclass B(A): n = 1\ndef rows(): return A.__subclasses__()"
    },
    "globals": {"own.py": "def one(): return 1\ndef rows(): return globals()['one']()"},
    "a docstring": {"own.py": "def rows():\n 'select 1'\n return rows.__doc__"},
    "sys.path": RATES
    | {"own.py": "import sys\nsys.path.append('lib')\nimport rates\ndef rows(): rates.RATE"},
    "importlib": RATES
    | {"own.py": "import importlib\ndef rows(): importlib.import_module('lib.rates')"},
    "a query": {"own.py": "def rows(n): open(f'sql/{n}.sql')", "sql/a.sql": "select 1"},
}
UNRELATED = {
    "a library's decorator": {
        "own.py": "from functools import cache\n@cache\ndef one(): return 1\ndef rows(): ..."
    },
    "another module": RATES | {"own.py": "def rows(): ..."},
    "another query": {"own.py": "def rows(): open('a.sql')", "a.sql": "", "b.sql": "select 1"},
    "an installed module": {
        "own.py": "def rows(): __import__('rates')",
        "venv/pyvenv.cfg": "",
        "venv/rates.py": "RATE = 1",
    },
}


@pytest.mark.parametrize("case", COUNTING | UNRELATED)
def test_code_counts_if_the_function_may_reach_it_without_naming_it(site, case):
    def code(number):
        for name, text in (COUNTING | UNRELATED)[case].items():
            site.write(name, text.replace("1", number))
        return code_of(site.project, "own:rows")

    site.define(tables={"t": {"source": {"python": "own:rows"}}})
    site.write("own.py", "def rows(): ...")
    assert (code("1") != code("22")) == (case in COUNTING)
