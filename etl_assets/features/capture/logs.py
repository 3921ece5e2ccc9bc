"""Finds the log that a table follows."""

from etl_assets.errors import EtlError
from etl_assets.features.capture.followers import Follower, followers_of
from etl_assets.features.capture.log import ChangeLog
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.registry import imported
from etl_assets.run import Run

_LOGS = {
    "postgres": "etl_assets.features.capture.postgres.log:PostgresLog",
    "mysql": "etl_assets.features.capture.mysql.log:BinaryLog",
}


def log_for(project: ProjectSpec, follower: Follower) -> ChangeLog:
    kind = _LOGS.get(project.dialect_of(follower.connection).name)
    if not kind or project.connections[follower.connection].engine == "generic":
        raise EtlError.value_free(
            f"{follower.connection} has no log to follow: only PostgreSQL, MariaDB and MySQL do, "
            "and not with engine: generic. Remove `changes`."
        )
    log: ChangeLog = imported(kind)(follower)
    return log


def log_of(run: Run, table: Table) -> ChangeLog | None:
    """Give the log that a table or its copy follows. The run's loads in this process share it."""
    project, shared = run.project, run.snapshots.shared
    if ChangeLog not in shared:
        shared[ChangeLog] = {}
        for follower in followers_of(project):
            names = [each.name for each in follower.tables]
            if follower.is_copy:
                names = [n for n, copy in project.origin.copied.items() if copy == follower.label]
            shared[ChangeLog] |= dict.fromkeys(names, follower)
    if not (follower := shared[ChangeLog].get(table.name)):
        return None
    key = (ChangeLog, follower.label, follower.is_copy)
    if key not in shared:
        shared[key] = log_for(project, follower)
    log: ChangeLog = shared[key]
    return log
