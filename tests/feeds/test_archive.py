"""`archive` on disk, and a process that is killed on its way there."""

import errno
import itertools
import os
import re
import signal
import sys

import pytest
import sqlalchemy as sa

from etl_assets.errors import EtlError
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.publish import swap
from tests.feeds.drops import drop_table, held, values
from tests.site import DAY, Site


def files_in(folder):
    found = (path for path in folder.rglob("*.csv*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in found}


def is_killed_at(position, work):
    """Runs `work` in a child, which dies before the nth time that it opens, links or
    renames a CSV file, or commits a publication or a record of files."""
    if not (child := os.fork()):
        steps, pending = itertools.count(), []

        def step():
            if next(steps) == position:
                os.kill(os.getpid(), signal.SIGKILL)

        def note(connection, cursor, statement, *_):
            pending.extend(
                re.findall(r"(?i)^(?:insert into|update) \S*(?:files|publications)", statement)
            )

        def commit(_):
            if pending:
                pending.clear(), step()

        def touch(event, arguments):
            if event in ("open", "os.link", "os.rename") and str(arguments[0]).endswith(".csv"):
                step()

        try:
            sa.event.listen(sa.Engine, "before_cursor_execute", note)
            sa.event.listen(sa.Engine, "commit", commit)
            sys.addaudithook(touch)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.on("sqlite", "duckdb", "postgres", "mariadb")
def test_a_kill_between_any_two_steps_doubles_no_row_and_loses_no_file(site, db):
    """Each round brings a correction, and a new file."""
    site.define(tables={"t": drop_table(source={"archive": "done"})})
    sent, seen = [site.write("s_0.csv", "v\n0\n").read_text()], set()
    site.publish()
    for position in itertools.count():
        number, before = position + 1, values(db)
        for name, value in (f"s_{position}.csv", -number), (f"s_{number}.csv", number):
            sent.append(site.write(name, f"v\n{value}\n").read_text())
        after = [*range(-number, 0), number]
        if not is_killed_at(position, site.publish):
            break
        rows = values(db)
        assert rows in (before, after) and len(held(site)) == len(rows)
        seen.add((rows == after, len(files_in(site.folder)) - len(sent)))
        site.publish()
        assert values(db) == after and not list(site.folder.glob("*.csv"))
        assert sorted(files_in(site.folder).values()) == sorted(sent)
    assert seen == {(False, 0), (True, 0), (True, 1)}  # unpublished, published, and within a move


def test_a_move_that_fails_is_a_warning_and_is_made_on_a_later_date(site):
    site.define(tables={"t": drop_table("in/%d.csv", source={"archive": "done"})})
    site.write("in/01.csv", "v\n1\n")
    obstacle = site.write("done", "")
    assert site.publish(warn=(warnings := []).append).publication
    assert "cannot move in/01.csv" in warnings[0]
    obstacle.unlink()
    site.publish(date=DAY.replace(day=2))
    assert files_in(site.folder) == {"done/01.csv": "v\n1\n"}


def test_a_file_that_changed_since_its_load_stays(site, db):
    site.define(tables={"t": drop_table(source={"archive": "done"})})
    site.write("s_1.csv", "v\n1\n")
    site.stage(run=(run := site.run()))
    site.write("s_1.csv", "v\n22\n")
    swap(run, [table := run.project.tables["t"]]), analyze(run, table)
    assert (values(db), files_in(site.folder)) == ([1], {"s_1.csv": "v\n22\n"})


def test_an_archive_on_another_disk_gets_a_copy(site, monkeypatch):
    def link(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", link)
    table = drop_table(mode="replace", source={"only_new": False, "archive": "done"})
    site.define(tables={"t": table})
    site.write("s_1.csv", "v\n1\n")
    site.publish()
    assert files_in(site.folder) == {"done/s_1.csv": "v\n1\n"}


@pytest.mark.parametrize("path", ["../drop", "../drop/**/*.csv", "{}/drop/*/*.csv"])
def test_files_from_outside_the_project_stay_within_the_archive(db, tmp_path, path):
    site = Site(tmp_path / "project", db)
    table = drop_table(path.format(tmp_path), source={"archive": "../drop/%b"})
    site.define(tables={"t": table})
    site.write("../drop/a/s.csv", "v\n1\n")
    site.publish()
    assert site.publish().publication is None
    assert files_in(tmp_path) == {"drop/Mar/a/s.csv": "v\n1\n"}


def test_an_archive_that_holds_the_drop_folder_is_refused(site):
    site.define(tables={"t": drop_table("in/*.csv", source={"archive": "in"})})
    with pytest.raises(EtlError, match="holds the files to be loaded"):
        site.publish()
