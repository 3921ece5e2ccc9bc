"""A rebuild and a verification of an incremental table, against replacing the same rows."""

from functools import partial

from benchmarks import lineitem


def rebuild(track):
    source = {"csv": lineitem.generated("csv", track.scale)}
    tables = {"replaced": lineitem.table(source), "merged": lineitem.table(source, mode="merge")}
    track.define({"warehouse": track.postgres.database().url}, tables)
    track.etl("run")
    contenders = {
        "mode: replace": partial(track.etl, "run", "replaced"),
        "--rebuild of a merge": partial(track.etl, "run", "merged", "--rebuild"),
        "verify": partial(track.etl, "verify", "merged"),
    }
    track.race("A rebuild and a verification", contenders)
