"""`erase --inherit` and `--retire`: settles the erasures of a table that has left the project."""

from etl_assets.errors import EtlError
from etl_assets.ledger.facts import Erasure
from etl_assets.operations.erase import places
from etl_assets.operations.erase.recording import put_on_record
from etl_assets.pipeline.erasures import departed
from etl_assets.pipeline.publish import lock_all
from etl_assets.pipeline.target import targets
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.run import Run


def settle(run: Run, table: Table, former: str, *, inherit: bool) -> int:
    """Give a table the erasures of `former`, or note that no table needs them. Counts them."""
    with targets(run, [table]) as (target,):
        lock_all([target])
        erasures, name = target.ledger.erasures, target.engine.catalog.resolve(Name.parse(former))
        if name not in departed(target, target.ledger):
            raise EtlError(f'"{former}" is not a table with erasures that has left the project.')
        erased = [each for each in erasures.of(name) if not each.hashed_by]
        if inherit:
            places.end_loads(target, spares_held=False)
        with target.engine.session.transaction():
            if inherit:
                erasures.copy(name, target.name)
            erasures.settle(name)
            for column in sorted({each.column for each in erased}):
                put_on_record(target, Erasure(column, 0, is_lifted=not inherit))
    return sum(len(each.digests) for each in erased)
