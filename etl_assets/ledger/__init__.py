"""What must outlive an op, kept in a few tables of the target database."""

from typing import Self

from etl_assets.engines import Engine
from etl_assets.engines.names import ledger_name, private_schema_of
from etl_assets.engines.plan import Refusal
from etl_assets.errors import DatabaseError, EtlError, reworded
from etl_assets.ledger import migrations
from etl_assets.ledger.erasures import Erasures
from etl_assets.ledger.facts import Facts, FactTable, PrivateFacts
from etl_assets.ledger.files import Files
from etl_assets.ledger.findings import Rejects, Verdicts
from etl_assets.ledger.inventory import Inventory
from etl_assets.ledger.loads import Loads
from etl_assets.ledger.periods import Periods
from etl_assets.ledger.provenance import Provenances
from etl_assets.ledger.publications import Publications
from etl_assets.ledger.tables import tables_in
from etl_assets.ledger.tasks import Tasks
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.types import Name


class Ledger:
    """The ledger of one connection, in the session that publishes, so that both commit at once."""

    def __init__(self, engine: Engine) -> None:
        self.engine, session = engine, engine.session
        schema = ledger_name(engine.session, "format").schema
        self.tables = tables = tables_in(schema, private_schema_of(engine.session) or schema)
        self.loads, self.publications = Loads(session, tables), Publications(session, tables)
        self.provenance, self.files = Provenances(session, tables), Files(session, tables)
        self.facts = FactTable(session, tables, tables.facts, Facts)
        self.private_facts = FactTable(session, tables, tables.private_facts, PrivateFacts)
        self.rejects, self.verdicts = Rejects(session, tables), Verdicts(session, tables)
        self.tasks, self.periods = Tasks(session, tables), Periods(session, tables)
        self.inventory, self.erasures = Inventory(session, tables), Erasures(session, tables)

    @classmethod
    def open(cls, engine: Engine, project: ProjectSpec, *, alter: bool = False) -> Self:
        """Open the database's ledger, after making it or bringing it to the newest format."""
        ledger = cls(engine)
        migrations.migrate(engine, ledger.tables, project, alter=alter)
        return ledger

    @classmethod
    def find(cls, engine: Engine, project: ProjectSpec) -> Self | None:
        """Open the database's ledger if it has one. Only an older format is written to."""
        ledger = cls(engine)
        if not (version := migrations.version_of(engine, ledger.tables)):
            return None
        if version < len(migrations.STEPS):
            migrations.migrate(engine, ledger.tables, project)
        return ledger

    @classmethod
    def find_current(cls, engine: Engine) -> Self | None:
        """Open a ledger that may be someone else's, and so only if it needs no migration."""
        ledger = cls(engine)
        is_current = migrations.version_of(engine, ledger.tables) == len(migrations.STEPS)
        return ledger if is_current else None

    @classmethod
    def recovered(cls, engine: Engine, project: ProjectSpec) -> Self | None:
        """Open it as `find` does, and record what a crash left unrecorded, if our user may."""
        if ledger := cls.find(engine, project):
            try:
                ledger.recover()
            except DatabaseError as error:
                if error.kind not in ("denied", "read_only"):  # It would tell an earlier state.
                    start = "the ledger may lack the last swap, and cannot be completed: "
                    error.args = (reworded(error, lambda cause: start + cause),)
                    raise
        return ledger

    def require_loader(self) -> None:
        """Stop if rejects and verdicts are hidden from our user, who would take them for none."""
        rejects = self.tables.rejects
        try:
            self.engine.catalog.require_visible(Name(rejects.schema, rejects.name))
        except Refusal:
            raise EtlError(
                "rejects and verdicts hold unpublished rows, so only a user who may write the "
                "ledger sees them. Connect as that user."
            ) from None

    def recover(self, target: Name | None = None) -> None:
        self.engine.publisher.recover(target, self.publications.replay)
