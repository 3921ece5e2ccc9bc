"""Whether what was loaded or published earlier still agrees with the project and the table."""

import datetime as dt
from collections.abc import Collection

from etl_assets.ledger.facts import Hold
from etl_assets.ledger.provenance import Definition, Provenance

SHELF_LIFE = dt.timedelta(days=1)
"""How long a load that has passed its checks can be published by another run."""
REDEFINED = "its definition has changed since it was loaded"


def is_redefined(then: Definition, now: Definition) -> bool:
    """Whether a table's keys, or the files that they name, have changed. Vars do not count."""
    return then.keys != now.keys or then.files not in (None, now.files)


def is_changed(record: Provenance | None, now: Definition) -> bool:
    """Whether `--changed` selects a table that has this record."""
    if not (record and record.definition):
        return True
    return is_redefined(record.definition, now) or record.definition.vars != now.vars


def is_overtaken(record: Provenance, standing_publication: int | None) -> bool:
    """Whether the table has been published or rolled back since a load began."""
    return record.started_from != standing_publication


def why_outrun(record: Provenance, standing: Provenance | None, exists: bool) -> str | None:
    """Say why a load that adds to the table cannot follow what has become of it since."""
    if not exists:
        return None if record.is_first else "the table has been dropped since it was loaded"
    if not standing or standing.load == record.load:
        return None
    if standing.last_rollback != record.last_rollback:
        return "the table has been rolled back since its load began"
    if standing.load == record.previous:
        return None
    rows = [each.definition and each.definition.rows for each in (record, standing)]
    has_own_start = record.is_first or bool(record.restated and record.restated.load == record.load)
    if rows[0] != rows[1] or record.vars != standing.vars:
        return "the table has been published from another definition since its load began"
    if standing.restated != record.restated and not has_own_start:
        return "the table has been rebuilt since its load began"
    return None


def why_void(
    hold: Hold, now: dt.datetime, partners: Collection[str], standing_publication: int | None
) -> str | None:
    """Say why a held load is not the one that its reviewer would be shown, if that is so."""
    if now > hold.until:
        return "it has expired"
    if set(hold.unit) != set(partners):
        return "its `together` list has changed"
    if hold.after != standing_publication:
        return "the table has been published since it was compared"
    return None
