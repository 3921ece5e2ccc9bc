"""What an engine can do, as data. The defaults promise little, so a new engine states few."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capabilities:
    """The record that code outside an engine reads, in place of asking which engine it is."""

    batches_statements: bool = False
    """Whether the statements of a `Session.batch` share round trips."""
    shares_snapshots: bool = False
    """Whether several sessions, and so several workers, can read one snapshot."""
    error_ends_transaction: bool = False
    """Whether a failed statement undoes its whole transaction, unless a savepoint limits it."""
    has_savepoints: bool = True
    usual_streams: int = 1
    """How many connections fill a table that does not state its `streams`."""

    enforces_types: bool = True
    """Whether a column holds only values of its type."""
    tells_result_types: bool = True
    """Whether a query tells its columns' types before its rows."""
    tells_text_types: bool = True
    """Whether our columns for JSON and for unsized decimals can be told from those for text."""
    collates_only_text: bool = False
    """Whether a column that refuses any text, such as an enum, compares its values exactly."""
    joins_by_hash: bool = False
    """Whether a join of two large tables needs no index."""

    alters_keys: bool = True
    """Whether ALTER TABLE can change a primary key."""
    identity_clause: str = ""
    """The words that let an INSERT give values to identity columns."""
    analyzes_before_rename: bool = False
    """Whether a table that was published by a rename has its statistics already."""
    replaces_views_atomically: bool = False
    """Whether readers miss nothing while a table takes the name of a view."""
    views_pin_types: bool = False
    """Whether a view keeps the columns that it reads from changing their type."""
