"""The commands that set a project up, and check it before a run."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import etl_assets
from etl_assets.cli import plans
from etl_assets.cli.context import Invocation, command, step_names
from etl_assets.cli.diffs import cell
from etl_assets.errors import counted


@command
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--from", "source", metavar="FILE|URL", help="A file, a database or a dbt_project.yml."
)
@click.option("--encoding", default="utf-8", help="A CSV file's encoding. By default, utf-8.")
def init(call: Invocation, folder: Path, source: str | None, encoding: str) -> None:
    """Write a new project: the example, or one for your file, database or dbt project."""
    from etl_assets.api import dbt_scaffold, scaffold

    advice = []
    if dbt_project := source and dbt_scaffold.dbt_project_at(source):
        advice = scaffold.write_for_dbt(folder, dbt_project)  # It may not load until that is done.
    else:
        etl_assets.Project.init(folder, source, encoding)
    wrote = " ".join([f"Wrote {folder / 'etl.yaml'}.", *advice])
    text = f"{wrote} Next:\n  cd {folder}\n  etl-assets run\n  etl-assets ui"
    call.answer({"project": str(folder / "etl.yaml")}, lambda: call.say(text))


@command
@click.argument("file", type=click.Path(dir_okay=False))
@click.option("--store", help="The store of the project to read the file from.")
@click.option("--encoding", default="utf-8", help="A CSV file's encoding. By default, utf-8.")
def inspect(call: Invocation, file: str, store: str | None, encoding: str) -> None:
    """Propose a table for a file.

    It reads all of a CSV, JSON, fixed-width, Excel or Parquet file, and prints YAML to review.
    """
    proposal = etl_assets.Project.inspect(file, encoding, call.path, store)
    call.answer(proposal.data, lambda: call.say(proposal.text.rstrip()))


@command
def discover(call: Invocation) -> None:
    """Find the tables of each copy, and write them to etl.lock."""
    found = etl_assets.Project.load(call.path, use_lock=False, env=call.env).discover()

    def show() -> None:
        for name, copy in found.items():
            added = set(copy.added)
            changes = f"{len(added)} new, {len(copy.removed)} gone"
            call.say(f"{name}: {counted(len(copy.tables), 'table')}, {changes}.")
            for table in copy.tables:
                remarks = [] if table.key else ["no key"]
                remarks += [f"cursor: {' or '.join(table.cursors)}?"] if table.cursors else []
                remarks += [f"personal: {', '.join(table.personal)}?"] if table.personal else []
                if remarks or table.source in added:
                    line = f"{'+' if table.source in added else ' '} {table.source} → {table.name}"
                    call.say(f"  {line}  {'; '.join(remarks)}".rstrip())
            for source in copy.removed:
                call.say(f"  - {source}  its copy stays in the database")
            for warning in copy.warnings:
                call.say(f"Warning: {warning}", "yellow")
        call.say("Wrote etl.lock. Commit it.", "green")

    call.answer(found, show)


@command
def schema(call: Invocation) -> None:
    """Print the JSON Schema of etl.yaml, for editors."""
    click.echo(json.dumps(etl_assets.Project.schema(), indent=1))


@command
def validate(call: Invocation) -> None:
    """Check the project file, without connecting to anything."""
    result, file = call.project.validate(), Path(call.project.spec.origin.file or "")
    sizes = {"table": result.tables, "task": result.tasks, "job": result.jobs}

    def show() -> None:
        for warning in result.warnings:
            call.say(f"Warning: {warning}", "yellow")
        parts = ", ".join(counted(number, noun) for noun, number in sizes.items())
        call.say(f"{file.name} is valid: {parts}.", "green")

    call.answer(result, show)


@command
@click.argument("select", nargs=-1, shell_complete=step_names)
@click.option("--job", metavar="NAME", help="Show this job's steps.")
@click.option("--mermaid", is_flag=True, help="As a Mermaid flowchart.")
def plan(call: Invocation, select: Sequence[str], job: str | None, mermaid: bool) -> None:
    """Show the order of the steps, and why. It does not connect."""
    chosen = call.project.plan(*select, job=job)
    lines = plans.mermaid(chosen) if mermaid else plans.tree(chosen)
    call.answer(chosen.describe(), lambda: call.say("\n".join(lines)))


@command
@click.argument("select", nargs=-1)
def test(call: Invocation, select: Sequence[str]) -> int:
    """Run the project's tests of SQL on their given rows.

    SELECT is the name of a test or of a table. No published table is touched.
    """
    results = call.project.test(*select)
    failed = sum(not each.passed for each in results)

    def show() -> None:
        for each in results:
            outcome = "passed" if each.passed else "failed"
            said = f"{each.name} {outcome}{f': {each.error}' if each.error else ''}"
            call.say(said, "green" if each.passed else "red")
            sides = (("expected", each.missing), ("got", each.unexpected))
            if rows := [[side, *map(cell, row.values())] for side, some in sides for row in some]:
                call.table(["", *(each.missing or each.unexpected)[0]], rows)
        call.say(f"{counted(len(results), 'test')}, {failed:,} failed.")

    call.answer(results, show)
    return int(bool(failed))


@command
@click.argument("select", nargs=-1, shell_complete=step_names)
def doctor(call: Invocation, select: Sequence[str]) -> int:
    """Say how each table would be published, changing nothing."""
    findings = call.project.doctor(*select)
    stopping = [each.step for each in findings if each.problems or each.missing_rights]

    def show() -> None:
        for finding in findings:
            how = f"{finding.method}: {finding.reason}" if finding.method else finding.reason
            call.say(f"{finding.step}  {how}".rstrip())
            decided = [f"{finding.decision}, as {finding.because}"] if finding.decision else []
            for label, lines, colour in (
                ("next load", decided, None),
                ("keeps", _kept(finding), None),
                ("differs", finding.differences, None),
                ("warning", finding.warnings, "yellow"),
                ("missing grant", finding.missing_rights, "red"),
                ("would stop", finding.problems, "red"),
            ):
                for line in lines:
                    call.say(f"  {label}: {line}", colour)
        if stopping:
            call.say(f"\nTo mend before a run: {', '.join(stopping)}.", "red")
        else:
            call.say("\nNothing found that would stop a run.", "green")

    call.answer(findings, show)
    return int(bool(stopping))


def _kept(finding: Any) -> list[str]:
    if not finding.versions:
        return []
    size = f", in {finding.versions_bytes / 1e6:,.1f} MB" if finding.versions_bytes else ""
    return [counted(finding.versions, "earlier version") + size]
