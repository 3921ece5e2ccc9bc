"""Judges a load by the table's earlier loads, and keeps its figures for later ones."""

import datetime as dt

from etl_assets.checks import usual
from etl_assets.checks.verdict import Verdict
from etl_assets.ledger.loads import Load
from etl_assets.ledger.publications import Publication
from etl_assets.project.learning_checks import Usual
from etl_assets.project.periods import Hour, day_of
from etl_assets.steps.target import Target

_LOOKED_AT = 1000


def judged(target: Target, load: Load, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """The verdicts of its `usual` checks, from the figures that those took."""
    checks = {name: c for name, c in target.table.checks.items() if isinstance(c, Usual)}
    taken = {n: verdicts[n].rows[0] for n in checks if n in verdicts and verdicts[n].rows}
    if not taken:
        return {}
    merged = {measure: figure for figures in taken.values() for measure, figure in figures.items()}
    target.ledger.facts.store(load, measures=merged)
    earlier = _earlier(target, load)
    return {n: usual.judge(n, checks[n], taken[n], earlier, day_of(load.run_date)) for n in taken}


def _earlier(target: Target, load: Load) -> list[tuple[dt.date, usual.Figures]]:
    """Of loads that were published and not undone, oldest first. A period counts once.

    An hour is compared with the same hour of earlier days.
    """
    standing: dict[object, Publication] = {}
    is_undone = False
    for each in target.ledger.publications.history(target.name, _LOOKED_AT):
        if each.action == "rollback":
            is_undone = not is_undone
            continue
        if not is_undone and _precedes(each.period, load.period):
            standing.setdefault(each.period or each.load_id, each)
        is_undone = False
    dated = sorted((day_of(p.run_date or load.run_date), p.load_id) for p in standing.values())
    recent = dated[-usual.MOST :]
    figures = target.ledger.facts.named("measures", [id for _, id in recent])
    return [(date, figures[id]) for date, id in recent if id in figures]


def _precedes(other: dt.date | None, period: dt.date | None) -> bool:
    if isinstance(other, Hour) and isinstance(period, Hour):
        return other.hour == period.hour and other < period
    if isinstance(other, Hour) or isinstance(period, Hour):
        return False
    return not (period and other and other >= period)
