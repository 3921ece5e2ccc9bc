"""Runs dbt commands in one process, since each start takes seconds. It is run by dbt's Python.

Each line of input is a list of arguments. Each line of output says how every node ended.
"""

import json
import os
import sys

answers, sys.stdout = os.fdopen(os.dup(1), "w"), sys.stderr

from dbt.cli.main import dbtRunner  # noqa: E402

for line in sys.stdin:
    arguments = json.loads(line)
    os.chdir(arguments[arguments.index("--project-dir") + 1])  # DuckDB's paths start there.
    ended = dbtRunner().invoke(arguments)
    nodes = {
        each.node.name: [each.node.resource_type, each.status, each.failures, each.message]
        for each in ended.result or ()
    }
    if duckdb := sys.modules.get("dbt.adapters.duckdb"):  # It would keep its file open.
        duckdb.DuckDBConnectionManager.close_all_connections()
    print(
        json.dumps({"error": ended.exception and str(ended.exception), "nodes": nodes}),
        file=answers,
    )
    answers.flush()
