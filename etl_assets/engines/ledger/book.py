"""What the parts of the ledger share."""

import datetime as dt

from etl_assets.engines.base import Engine
from etl_assets.engines.ledger.tables import Tables


class Book:
    def __init__(self, engine: Engine, tables: Tables) -> None:
        self.engine, self.tables = engine, tables


def now() -> dt.datetime:
    """In UTC without a zone, which every database can store."""
    return dt.datetime.now(dt.UTC).replace(tzinfo=None)


def storable(text: str) -> str:
    """Databases refuse NUL and lone surrogates in text, and bad rows may hold both."""
    return text.replace("\0", "␀").encode(errors="backslashreplace").decode()
