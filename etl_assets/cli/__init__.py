"""The `etl-assets` command. Each command imports what it needs, so that none waits for Dagster."""

import json
import logging
import os
from typing import Any

import click

from etl_assets.cli import erasing, history, projects, review, running, tables, versions
from etl_assets.cli.context import ENV_HELP
from etl_assets.errors import logger

_SECTIONS = {
    "Set up": ["init", "inspect", "discover", "suggest", "schema"],
    "Check before a run": ["validate", "plan", "test", "doctor"],
    "Run": ["run", "backfill", "cancel"],
    "Review and undo": ["review", "diff", "approve", "discard", "rollback", "verify"],
    "Look back": ["status", "runs", "logs", "rejects", "checks", "files", "periods", "history"],
    "Audit and privacy": ["export", "erase"],
    "Operate": ["ui", "worker", "test-alert", "prune"],
}


class _Commands(click.Group):
    """The commands, in sections. Their usage errors follow --json too."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    (name.ljust(width), self.commands[name].get_short_help_str(limit=100))
                    for name in names
                )

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        ctx.meta["json"] = "--json" in args
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and with --json answer a usage error with a document too."""
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if ctx.meta.get("json"):
                click.echo(json.dumps({"error": error.format_message()}))
            raise


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="etl-assets")
@click.option("-p", "--project", metavar="PATH", help="The project's folder or file.")
@click.option("--env", metavar="NAME", help=ENV_HELP)
def main(project: str | None, env: str | None) -> None:
    """Load into staging, check rows as they stream, and publish only what passed.

    Start with: etl-assets init shop && etl-assets run -p shop
    """
    if os.environ.get("ETL_ASSETS_DEBUG"):
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)


for module in (projects, running, review, history, tables, versions, erasing):
    for each in vars(module).values():
        if isinstance(each, click.Command):
            main.add_command(each)
