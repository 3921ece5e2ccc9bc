"""What a run costs beside its rows, and what more workers gain."""

import datetime as dt
import json
import statistics
import subprocess
import sys
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks import lineitem
from benchmarks.racing import spread
from tests.runs.ui_api import answers, ending_of, launch
from tests.servers import eventually, free_port

SQLITE = {"db": "sqlite:///bench.db"}
SLOW_SOURCE = """
import time

def rows(context):
    for page in range(40):
        time.sleep(0.25)
        yield from ({"id": page * 100 + row} for row in range(100))
"""
NOTING_SOURCE = """
from pathlib import Path

def rows(context):
    Path(__file__).with_name("first_row").touch()
    yield {"id": 1}
"""


def small_tables(track, count):
    rows = "".join(f"{id},row {id},{id}.50\n" for id in range(100))
    (track.folder / "small.csv").write_text(f"id,name,amount\n{rows}")
    return {
        f"t{number}": {
            "source": {"csv": "small.csv"},
            "columns": {"id": "integer", "name": "text", "amount": "decimal(8,2)"},
            "key": ["id"],
            "checks": {"positive": {"range": "amount", "min": 0}},
        }
        for number in range(count)
    }


def small(track):
    tables = small_tables(track, 100)
    for name, chosen in (("one", dict(list(tables.items())[:1])), ("hundred", tables)):
        track.define({"db": f"sqlite:///{name}.db"}, chosen)
        (track.folder / "etl.yaml").rename(track.folder / f"{name}.yaml")
        track.etl("run", "-p", f"{name}.yaml")  # The first run sets the history and ledger up.
    contenders = {
        "import dagster": partial(track.time, sys.executable, "-c", "import dagster"),
        "one table": partial(track.etl, "run", "-p", "one.yaml"),
        "100 tables": partial(track.etl, "run", "-p", "hundred.yaml", "--json"),
    }
    turns = track.race("Small tables on SQLite", contenders)
    further = [(many.seconds - one.seconds) / 99 / base.seconds for base, one, many in turns]
    print(f"  {'each further table':<34}{spread(further)}")
    spans = sorted(
        [dt.datetime.fromisoformat(step[end]) for end in ("started_at", "finished_at")]
        for step in json.loads(turns[-1][-1].output)["steps"].values()
    )
    gaps = [(later[0] - earlier[1]).total_seconds() * 1000 for earlier, later in pairwise(spans)]
    print(f"  between steps: {statistics.median(gaps):.0f} ms, at most {max(gaps):.0f} ms")


def click(track):
    """From a launch in the UI to a source's first row, at ten moments of the queue's interval."""
    (track.folder / "first.py").write_text(NOTING_SOURCE)
    track.define(SQLITE, {"t": {"source": {"python": "first:rows"}}}, jobs={"j": {}})
    track.etl("run")
    settings = {"Dagster's queue": "run_queue: {dequeue_interval_seconds: 5}", "ours": ""}
    print("\nFrom a click to the first row")
    for name, text in settings.items():
        (track.folder / ".etl-assets/dagster.yaml").write_text(text or "nux: {enabled: false}")
        address = f"http://127.0.0.1:{(port := free_port())}"
        command = [Path(sys.executable).with_name("etl-assets"), "ui", "--port", str(port)]
        with subprocess.Popen(command, cwd=track.folder, stdout=subprocess.DEVNULL) as service:
            try:
                eventually(partial(answers, address), 120)
                _, *waits = (_first_row(track, address, step / 2) for step in range(11))
            finally:
                service.terminate()
        print(f"  {name:<34}{statistics.mean(waits):.1f} s ({min(waits):.1f} to {max(waits):.1f})")


def _first_row(track, address, pause):
    time.sleep(pause)
    clicked = time.time()
    assert ending_of(address, launch(address, "j")) == "SUCCESS"
    return (track.folder / "first_row").stat().st_mtime - clicked


def history_size(track):
    track.define(SQLITE, small_tables(track, 1))
    sizes = []
    for runs in (1, 10):
        for _ in range(runs):
            track.etl("run")
        files = (track.folder / ".etl-assets").rglob("*")
        sizes.append(sum(file.stat().st_size for file in files if file.is_file()))
    print(f"\nA run of one small table adds {(sizes[1] - sizes[0]) / 10_000:.0f} KB of history")


def planning(track):
    """Each table reads the one before it."""
    sizes = (250, 500, 1000)
    for size in sizes:
        queries = [
            "select 1 as id",
            *(f"select id from t{n} where id > 0" for n in range(size - 1)),
        ]
        track.define(SQLITE, {f"t{n}": {"source": {"sql": sql}} for n, sql in enumerate(queries)})
        (track.folder / "etl.yaml").rename(track.folder / f"{size}.yaml")
        (folder := track.folder / f"models_{size}").mkdir()
        for number, sql in enumerate(queries):
            (folder / f"t{number}.sql").write_text(f"/* etl:\nkey: id\n*/\n{sql}\n")
        track.define(SQLITE, {}, models=folder.name)
        (track.folder / "etl.yaml").rename(track.folder / f"{size}_models.yaml")
    contenders = {"--help": partial(track.etl, "--help")} | {
        f"{command}, {size:,} {kind}": partial(track.etl, command, "-p", f"{size}{suffix}.yaml")
        for command in ("validate", "plan")
        for kind, suffix in (("tables", ""), ("models", "_models"))
        for size in sizes
    }
    track.race("Commands that run nothing, on a chain", contenders)


def workers(track):
    (track.folder / "slow.py").write_text(SLOW_SOURCE)
    file = lineitem.generated("csv", track.scale)
    tables = {f"large_{name}": lineitem.table({"csv": file}, group="large") for name in "ab"}
    tables |= {f"slow_{n}": {"source": {"python": "slow:rows"}, "group": "slow"} for n in "ab"}
    track.define({"db": track.postgres.database().url}, tables)
    for group, title in (("slow", "sources that wait 10 s each"), ("large", "large tables")):
        run = partial(track.etl, "run", f"group:{group}", "--workers")
        track.race(f"Two {title}", {"one worker": partial(run, "1"), "two": partial(run, "2")})
