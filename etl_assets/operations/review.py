"""What a person does with held loads: list them, compare one, and approve or discard it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from etl_assets.checks.verdict import Verdict
from etl_assets.errors import EtlError, ProjectError
from etl_assets.ledger import Ledger
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.state import State
from etl_assets.pipeline.audit import CheckResults, why_rebuilt
from etl_assets.pipeline.cleanup import discard
from etl_assets.pipeline.gate import approved, voided
from etl_assets.pipeline.hold import HeldLoad, described, diff_of, hold_of
from etl_assets.pipeline.publish import lock_all
from etl_assets.pipeline.target import Target, require_staged_rows, targets
from etl_assets.project.model.steps import Table
from etl_assets.publish.diff import Diff
from etl_assets.run import Approval, Run


def held_loads(run: Run) -> Iterator[HeldLoad]:
    """Yield the loads that can still be approved, oldest first within each connection."""
    project = run.project
    homes = {project.connection_of(table): table for table in project.tables.values()}
    for home, any_table in homes.items():
        with run.connect(any_table, read_only=True) as engine:
            if not (ledger := Ledger.find(engine, project)) or not (loads := ledger.loads.held()):
                continue
            ours = (t for t in project.tables.values() if project.connection_of(t) == home)
            known = {str(t.name): t for t in (Target(run, each, engine, ledger) for each in ours)}
            valid = {
                load.id: (target, load)
                for load in reversed(loads)
                if (target := known.get(load.table_name)) and not voided(target, load)
            }
            for target, load in valid.values():
                if load.staging and valid.keys() >= set(hold_of(target, load).unit.values()):
                    yield described(target, load)


def _voided_with_partners(target: Target, load: Load) -> str | None:
    if why := voided(target, load):
        return why
    for name, id in hold_of(target, load).unit.items():
        partner = replace(target, table=target.run.project.tables[name])
        if id != load.id and (why := voided(partner, target.ledger.loads.get(id))):
            return f"as for its partner {name}, {why}"
    return None


def _chosen(target: Target, number: int | None) -> Load:
    name, loads = target.table.name, target.ledger.loads
    held = [load for load in loads.with_staging(target.name) if load.state is State.HELD]
    reasons = {load.id: _voided_with_partners(target, load) for load in held}
    valid = [load for load in held if not reasons[load.id] and number in (None, load.id)]
    if len(valid) == 1:
        return valid[0]
    if valid:
        listed = ", ".join(f"{load.id} for {load.run_date}" for load in reversed(valid))
        raise EtlError(f"{name} has several held loads: {listed}. Choose one with --load.")
    which = f"load {number} of {name} is not held" if number else f"{name} has no held load"
    why = reasons.get(number or next(iter(reasons), 0))
    raise EtlError(f"{which}{f': {why}' if why else ''}. See what is: etl-assets review")


@contextmanager
def _held(run: Run, table: Table, number: int | None) -> Iterator[tuple[Target, Load]]:
    with targets(run, [table]) as (target,):
        load = _chosen(target, number)
        yield replace(target, run=replace(run, date=load.run_date)), load


def compare(run: Run, table: Table, number: int | None) -> Diff:
    with _held(run, table, number) as (target, load):
        require_staged_rows(target, load)
        return diff_of(target, load)


def approval_of(
    run: Run, named: Sequence[Table], number: int | None, by: str, reason: str
) -> tuple[HeldLoad, Approval, list[str]]:
    """Approve the first table's held load, and those held with it. The swap has the last word.

    It also returns the tables for which the held run had --alter.
    """
    table, names = named[0], {each.name for each in named}
    if strangers := names - set(run.project.partners(table.name)):
        raise ProjectError(
            f"{min(strangers)} is not published together with {table.name}. Approve it by itself."
        )
    with _held(run, table, number) as (target, load):
        if (held := described(target, load)).failed_partners.keys() - names:
            raise EtlError(
                f"{table.name} is not approved. {held.also_accepted}\n"
                f"To accept those failures too, name each table: {held.approval}"
            )
        facts, unit = target.ledger.facts, hold_of(target, load).unit
        altered = [name for name, id in unit.items() if (own := facts.of(id).held) and own.alter]
        return held, Approval(unit, by, reason), altered


def approved_results(run: Run, table: Table) -> CheckResults:
    """Give the held load in place of a new one, with its failed checks as accepted."""
    with targets(run, [table]) as (target,):
        load = approved(target)
        stored = target.ledger.private_facts.of(load.id).verdicts or []
        verdicts = [
            replace(Verdict(**each), accepted=each["name"] in load.accepted) for each in stored
        ]
        return CheckResults(table, load, verdicts, [], rebuilt=why_rebuilt(target, load))


def discard_held(run: Run, table: Table, number: int | None) -> list[HeldLoad]:
    """Drop the table's held load, and those of its `together` list."""
    tables = [run.project.tables[name] for name in run.project.partners(table.name)]
    with targets(run, tables) as unit:
        lock_all(unit)
        own = next(target for target in unit if target.table.name == table.name)
        ids, dropped = hold_of(own, _chosen(own, number)).unit, []
        for target in unit:
            load = target.ledger.loads.get(ids[target.table.name])
            dropped.append(described(target, load))
            target.ledger.facts.store(load.id, Facts(discard=run.signature))
            discard(target, load)
        return dropped
