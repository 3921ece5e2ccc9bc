"""What kept versions add to a publication, and a hash to a load."""

import statistics
import time
from functools import partial

from benchmarks import lineitem
from tests.site import Site, pair_table, pairs_csv

_ROWS, _KEPT = 10_000, 30


def versions(track):
    """A small table, without start-up or Dagster, so that a fixed cost would show."""
    site = Site(track.folder, track.postgres.database())
    for mode in ("replace", "merge"):
        tables = {f"{mode}_{n}": pair_table(mode=mode, versions=n) for n in (1, _KEPT)}
        site.define(tables=tables)
        ratios = []
        for turn in range(_KEPT + 1 + 10 * track.rounds):
            site.write("t.csv", pairs_csv(_ROWS, turn))
            seconds = []
            for name in tables:
                start = time.monotonic()
                site.publish(name)
                seconds.append(time.monotonic() - start)
            ratios += [seconds[1] / seconds[0]] if turn > _KEPT else []
        low, middle, high = statistics.quantiles(ratios)
        print(f"{mode}, {_KEPT} versions to one: {middle:.2f} x (quartiles {low:.2f}, {high:.2f})")


def masks(track):
    source = {"csv": lineitem.generated("csv", track.scale)}
    columns = {"clear": None, "comments": "l_comment", "instructions": "l_shipinstruct"}
    tables = {
        name: lineitem.table(source, mask={column: "hash"} if column else {})
        for name, column in columns.items()
    }
    track.define({"warehouse": track.postgres.database().url}, tables, mask_key="a benchmark's key")
    contenders = {
        "no mask": partial(track.etl, "run", "clear"),
        "hash, nearly all values distinct": partial(track.etl, "run", "comments"),
        "hash, four distinct values": partial(track.etl, "run", "instructions"),
    }
    track.race("Hashing one text column", contenders)
