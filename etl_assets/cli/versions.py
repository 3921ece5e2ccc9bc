"""export: a table's kept state, written to a file."""

from pathlib import Path
from typing import Any

import click

from etl_assets.cli.context import Invocation, command, table_argument
from etl_assets.errors import counted


@command
@table_argument
@click.option("--to", required=True, metavar="FILE", help="A .csv, .xlsx or .parquet file.")
@click.option("--as-of", metavar="LOAD|TIME", help="The state after this load, or at this time.")
@click.option("--store", help="The store of the project to write the file to.")
@click.option(
    "--escape-formulas/--no-escape-formulas",
    default=None,
    help="In a CSV, put an apostrophe before text that a spreadsheet would run, or leave it.",
)
@click.option("--bom", is_flag=True, help="Start a CSV with the mark by which Excel knows UTF-8.")
def export(call: Invocation, table: str, to: str, **options: Any) -> None:
    """Write a kept state of the table to a file. By default, the published one."""
    if not (options["store"] or "://" in to):
        to = str(Path(to).absolute()).replace("%", "%%")
    done = call.project.export(table, to=to, **options)
    text = f"Wrote {counted(done.rows, 'row')} to {to}: {table} after load {done.load}."
    call.answer(done, lambda: call.say(text))
