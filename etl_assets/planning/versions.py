"""Which publications keep what they replaced, so that the state before them can be had."""

import datetime as dt
from collections.abc import Sequence

from etl_assets.ledger.publications import Publication


def keeps_earlier_state(
    versions: int | dt.timedelta, publication: Publication, newest: Sequence[Publication]
) -> bool:
    """Tell whether `versions` spares the state that this publication replaced.

    `newest` are the table's last publications: at least one, and as many as a count asks for. A
    duration spares each state that readers saw within it, and always the previous one.
    """
    if isinstance(versions, int):
        return any(each.load_id == publication.load_id for each in newest[:versions])
    is_recent = dt.datetime.now(dt.UTC) - publication.published_at < versions
    return is_recent or publication.load_id == newest[0].load_id
