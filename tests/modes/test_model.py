"""Random feeds, deletes, failures and rollbacks, applied to a dictionary and to each engine."""

import random
from collections import Counter

import pytest

from tests.site import THOROUGH, everywhere
from tests.swap.scenes import roll_back, stops

SEEDS = range(5 if THOROUGH else 1)
COLUMNS = {"id": "integer", "v": "varchar(8)", "note": "text", "at": "integer", "op": "text"}
WHEN = {"when": "op = 'D' -- a comment"}


def winners(feed, key):
    """The greatest `at`, and on a tie the row read last."""
    return {key(row): row for row in sorted(feed, key=lambda row: row[3])}


def merged(table, feed, deleted):
    table = {row[0]: row for row in table}
    for id, row in winners(feed, lambda row: row[0]).items():
        times = [table[id][3]] if id in table else [at for key, at in deleted if key == id]
        if all(row[3] >= at for at in times):
            table[id] = row
    return [row for row in table.values() if row[4] != "D"]


def listed(table, feed, deleted):
    """The last column says whether the row is marked."""
    present = winners(feed, lambda row: row[0])
    table = {row[0]: (*row[:5], row[5] or row[0] not in present) for row in table}
    for id, row in present.items():
        if id not in table or row[3] >= table[id][3]:
            table[id] = (*row, False)
    return list(table.values())


def appended(table, feed, deleted):
    """None if a row may be the correction of one with its `at`."""
    top = max((row[3] for row in table), default=-1)
    reread = Counter(row for row in feed if row[3] <= top) - Counter(table)
    if {row[3] for row in reread} & {row[3] for row in Counter(table) - Counter(feed)}:
        return None
    return [*table, *(row for row in feed if row[3] > top), *reread.elements()]


def versioned(table, feed, deleted):
    """Only `v` is tracked. A row ends with valid_from and valid_to."""

    def is_outlived(id, at):
        return any(r[0] == id and r[5] <= at and (r[6] is None or at < r[6]) for r in table)

    events = {event: None for event in deleted if not is_outlived(*event)}
    events |= {(row[0], row[6]): None for row in table if row[6] is not None}
    events |= {(row[0], row[3]): row[:5] for row in table if row[6] is None or row[3] < row[6]}
    began = {(row[0], row[5]): row[:5] for row in table}
    current = {row[:5] for row in table if row[6] is None}
    loaded = winners(feed, lambda row: (row[0], row[3]))
    events |= began | {k: None if r[4] == "D" else r for k, r in loaded.items() if r not in current}
    versions = []
    for (id, at), row in sorted(events.items()):
        last = (
            versions[-1] if versions and versions[-1][0] == id and versions[-1][6] is None else None
        )
        if last and row and row[1] == last[1] and (id, at) not in began:
            last[:5] = row
            continue
        if last:
            last[6] = at
        if row:
            versions.append([*row, at, None])
    return [tuple(version) for version in versions]


MODES = {
    "merge": (merged, "", {"mode": "merge", "key": "id", "latest": "at", "deletes": WHEN}),
    "marks": (
        listed,
        ", case when gone is null then 0 else 1 end",
        {
            "mode": "merge",
            "key": "id",
            "latest": "at",
            "deletes": {"missing": True, "mark": "gone"},
        },
    ),
    "append": (appended, "", {"mode": "append", "cursor": "at"}),
    "history": (
        versioned,
        ", valid_from, valid_to",
        {"mode": "history", "key": "id", "latest": "at", "track": ["v"], "deletes": WHEN},
    ),
}


def random_feed(rng, step):
    values = ["a", "A", "a ", "á", None]
    rows = [
        (rng.randint(1, 4), rng.choice(values), rng.choice("xy"), rng.randint(0, 3 + step), op)
        for op in rng.choices("UD", [4, 1], k=rng.randint(1, 7))
    ]
    return rows + rows[: rng.randint(0, 2)]


def csv_of(feed):
    cells = (["" if value is None else str(value) for value in row] for row in feed)
    return "".join(f"{','.join(line)}\n" for line in (COLUMNS, *cells))


@everywhere
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", MODES)
def test_the_table_is_what_the_model_says(site, db, mode, seed):
    model, further, keys = MODES[mode]
    checks = {"sane": {"expect": "id < 9"}}
    keys = keys | {"hold": "0s"}
    site.define(
        tables={"t": {"source": {"csv": "t.csv"}, "columns": COLUMNS, "checks": checks} | keys}
    )
    rng, table, before, feed = random.Random(f"{mode}{seed}"), [], None, []
    deleted = deleted_before = set()
    steps = ["load", "load", "again", "roll back", "roll back", "fail"]
    rng.shuffle(steps)
    for number, step in enumerate(["load", "load", *steps]):
        feed = feed if step == "again" else random_feed(rng, number)
        if mode == "append" and step != "again":
            feed = [(id, v or "b", *rest) for id, v, *rest in feed]
            feed += table * (number != 3)
        site.write("t.csv", csv_of(feed + [(9, "a", "x", 99, "U")] * (step == "fail")))
        if step == "roll back":
            publication, expected, gone = roll_back(site)["t"], before, deleted_before
        elif (expected := model(table, feed, deleted)) is None:
            with stops("--rebuild"):
                site.publish()
            continue
        else:
            publication = site.publish().publication
            newest = winners(feed, lambda row: (row[0], row[3]) if mode == "history" else row[0])
            gone = deleted | {(row[0], row[3]) for row in newest.values() if row[4] == "D"}
        assert (publication is None) == (step == "fail")
        if publication:
            before, table, deleted_before, deleted = table, expected, deleted, gone
            counts = publication.counts
            assert counts["inserted"] - counts["deleted"] == len(table) - len(before)
            assert any(counts.values()) == (Counter(table) != Counter(before))
        found = db.rows(f"select id, v, note, t.at, op{further} from t")
        assert Counter(found) == Counter(table), (step, feed, before)
    copies = [name for name in db.work_tables() if "_deleted_" not in name]
    assert len(copies) == 1, "only the last undo is kept"
