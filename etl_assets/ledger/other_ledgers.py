"""Opens the ledger of any of the project's connections, to read it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from etl_assets.engines import connect
from etl_assets.errors import EtlError, logger
from etl_assets.ledger import Ledger
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.secrets import redact


@contextmanager
def ledger_in(
    project: ProjectSpec, connection: str, own: Ledger, *, production: bool = False
) -> Iterator[Ledger | None]:
    """Open a connection's ledger, if there is one that we may read. It may be our `own`."""
    if connection == own.engine.session.settings.name and not production:
        yield own
        return
    with ExitStack() as stack:
        found = None
        try:
            opening = connect(project, connection, read_only=True, production=production)
            found = Ledger.find(stack.enter_context(opening), project)
        except EtlError as error:
            if error.transient:  # What it says of rollbacks and erasures must not be missed.
                raise
            logger.info("Another ledger cannot be read: %s", redact(str(error)))
        yield found
