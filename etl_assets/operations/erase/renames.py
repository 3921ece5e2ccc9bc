"""`erase --inherit` and `--retire`: settles the erasures of a table that has left or moved."""

from collections.abc import Mapping

from etl_assets.errors import EtlError
from etl_assets.ledger.erasures import values_in
from etl_assets.ledger.facts import Erasure
from etl_assets.operations.erase import places
from etl_assets.operations.erase.recording import put_on_record
from etl_assets.pipeline.erasures import departed, inherit_by_source
from etl_assets.pipeline.publish import lock_all
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.run import Run


def settle(
    run: Run, table: Table, former: str, tallies: Mapping[str, int], *, inherit: bool
) -> int:
    """Give a table the erasures of `former`, or note that it needs none of them. Counts them.

    `tallies` are those that concern the table. What only they know of can only be retired.
    """
    with targets(run, [table]) as (target,):
        lock_all([target])
        erasures, name = target.ledger.erasures, target.engine.catalog.resolve(Name.parse(former))
        if name not in departed(target, target.ledger):
            if inherit or not tallies.get(former):
                raise EtlError(
                    f'"{former}" is not a table with erasures that has left the project.'
                )
            _retire(target, [""])
            return tallies[former]
        erased = erasures.of(name)
        columns = sorted({each.column for each in erased})
        if inherit:
            places.end_loads(target, spares_held=False)
        with target.engine.session.transaction():
            erasures.settle(name)
            if inherit:
                erasures.copy(name, target.name)
                for column in columns:
                    put_on_record(target, Erasure(column, 0))
            else:
                _retire(target, columns)
    return values_in(erased)


def _retire(target: Target, columns: list[str]) -> None:
    """Put it on record as a lift. A table takes no erasures after one, so it gets others' first."""
    if not target.latest:
        inherit_by_source(target)
    for column in columns:
        put_on_record(target, Erasure(column, 0, is_lifted=True))
