"""Runs the statements of hooks that have waited for their model's publication."""

import re
from collections.abc import Sequence
from contextlib import nullcontext

from etl_assets.errors import DatabaseError, EtlError, reworded
from etl_assets.features.dbt.backend import Backend
from etl_assets.features.dbt.notes import notes_of
from etl_assets.pipeline.target import Target

_UNNAMED_INDEX = re.compile(r"create\s+(unique\s+)?index\s+(concurrently\s+)?on\b", re.IGNORECASE)


def run_deferred(target: Target, backend: Backend, statements: Sequence[str]) -> None:
    """Run them on the table as it has just been published.

    A hook expects a table that dbt has made anew. Where ours has stayed in its place, what the
    hook made last time is still there, and that is no error.
    """
    ledger, session = target.ledger, backend.session
    latest, *earlier = ledger.publications.history(target.name, 2)
    is_fresh = notes_of(ledger.provenance.of(latest.load_id)).extent == "fresh"
    has_stayed = is_fresh and latest.method != "rename"
    done = notes_of(ledger.provenance.of(earlier[0].load_id) if earlier and has_stayed else None)
    for statement in statements:
        if _UNNAMED_INDEX.match(statement) and statement in done.after + done.afterwards:
            continue
        in_transaction = session.connection.in_transaction()
        try:
            with session.savepoint() if has_stayed and in_transaction else nullcontext():
                backend.run(statement)
        except DatabaseError as error:
            if not (has_stayed and error.code in backend.exists_already):
                cause = reworded(error, lambda said: f"a post-hook failed: {said}")
                raise EtlError(cause, transient=error.transient) from None
