"""What dbt has found in a project, as far as we need it. It is kept until a file changes."""

from typing import Literal

from msgspec import Struct

from etl_assets.project.types import Name

Place = tuple[str, str]
"""A table's schema and name, as the database spells them."""


class Node(Struct, frozen=True, kw_only=True):
    """What models, seeds, snapshots and tests all have."""

    id: str
    name: str
    file: str
    """Its path from the dbt project's folder."""
    description: str
    code: str
    """Its SQL, with the Jinja in it."""
    parents: dict[str, Place]
    """The nodes and sources that it reads, also through ephemeral models, with their tables."""
    digest: str
    """Of all that defines it, macros and vars included."""


class Model(Node, frozen=True, kw_only=True):
    """A model, a seed or a snapshot."""

    materialized: str
    place: Place
    group: str
    owners: list[str]
    tags: list[str]
    columns: dict[str, str]
    """The description of each column that has one."""
    ephemerals: list[str]
    row_digests: dict[str, str]
    """Of each part that decides its rows, under the words by which a message names it."""
    unique_key: list[str]
    """The SQL expressions by which new rows meet published ones."""
    full_refresh: bool | None
    sql_header: str
    settings: frozenset[str]
    """Those of its settings that ask for work: `pre-hook`, `post-hook`, `indexes`, `grants`,
    `persist_docs` and `contract`."""
    has_batches: bool
    drops_columns: bool
    touches_any_row: bool
    """Whether an incremental run may write, or read anew, rows that have none of the new keys."""
    refusal: str | None
    """Why we cannot test it before it is published. It completes "it …"."""
    is_python: bool = False

    @property
    def table(self) -> Name:
        return Name(*self.place)


class Test(Node, frozen=True, kw_only=True):
    """A data test."""

    level: Literal["error", "warn"]
    named: list[str]
    """The nodes and sources that it names."""
    attached_to: str | None
    counts_rows: bool
    """Whether its `fail_calc` is the usual count, and so no value of a row."""
    failures_in: Place | None
    """Where `store_failures` keeps its rows."""


class Manifest(Struct, frozen=True, kw_only=True):
    """A parsed project, with only the nodes that are selected."""

    state: str
    """A digest of the files, variables and arguments from which it was parsed."""
    watched: list[str]
    """Those files, and folders of them."""
    variables: list[str]
    """The names of those variables."""
    unset: list[str]
    """The variables that the profile needs and that are not set. Parsing has done without."""
    adapter: str
    target: dict[str, str | int | bool | None]
    """The profile's connection, without its password."""
    matches_nulls: bool
    """Whether a merge takes NULL keys as equal."""
    models: dict[str, Model]
    tests: list[Test]
    unit_tests: dict[str, tuple[str, str]]
    """Each one's name and its model's, by its id."""
    hooks: dict[str, str]
    """The code of `on-run-start` and `on-run-end`, if the project has any."""
    folder: str = ""
    """The dbt project's, from which the paths in its profile and its SQL start."""
    settings: dict[str, str] = {}
    """What a DuckDB profile sets in each session."""
    extensions: list[str] = []
    """What such a profile loads."""
    unsupported: list[str] = []
    """What the project uses that we cannot run as dbt does, even unchecked."""
