"""Puts an erasure, or the end of one, on record for people and for later loads."""

from etl_assets.ledger.facts import Erasure, Facts
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.state import State
from etl_assets.pipeline.target import Target


def put_on_record(target: Target, erasure: Erasure) -> int:
    """Enter it in the table's history as a load that publishes nothing, and return that."""
    load = target.open_load()
    target.ledger.facts.store(load.id, Facts(erasure=erasure, signature=target.run.signature))
    target.ledger.loads.advance(load, State.DISCARDED)
    return load.id


def note_in_records(target: Target, purges: Provenance) -> None:
    """Tell later loads of an erasure or a lift, through the table's record and its held loads'."""
    ledger = target.ledger
    held = [each.id for each in ledger.loads.with_staging(target.name)]
    for id in filter(None, (target.latest_id, *held)):
        if record := ledger.provenance.of(id):
            ledger.provenance.store(id, record.with_purges_of(purges))
