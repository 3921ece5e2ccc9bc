"""`init` from a file and from a database."""

import pytest
from click.testing import CliRunner

from etl_assets import Project
from etl_assets.cli import main
from etl_assets.errors import EtlError
from tests.servers import Database


def loaded(folder, query):
    return Database(f"sqlite:///{folder / 'warehouse.db'}").rows(query)


def test_a_project_is_started_from_a_file_elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_bytes("id;name\n1;Zoë\n".encode("cp1252"))
    assert Project.init("my shop", "sales.csv", "cp1252").run().ok
    assert loaded(tmp_path / "my shop", "select * from sales") == [(1, "Zoë")]


@pytest.mark.on("sqlite", "duckdb", "postgres")
def test_a_project_is_started_from_a_database_and_keeps_its_url_apart(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db.execute("create table t (id integer primary key)", "insert into t values (7)")
    source = "warehouse.db" if db.kind == "sqlite" else db.url.replace("@", ":it's%20secret@")
    assert Project.init("new", source).run().ok
    assert loaded(tmp_path / "new", "select * from t") == [(7,)]
    assert [
        f.name
        for f in (tmp_path / "new").glob("*.*")
        if f.is_file() and b"secret@" in f.read_bytes()
    ] in ([], [".env"])
    assert (tmp_path / "new/.env").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("source", "said"), [("no.csv", "does not exist"), ("sqlite:///no.db", "no table of source")]
)
def test_a_source_that_cannot_be_read_leaves_nothing(tmp_path, monkeypatch, source, said):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EtlError, match=said):
        Project.init("new", source)
    assert list(tmp_path.iterdir()) == []


def test_the_help_lists_every_command_under_a_heading():
    text = CliRunner().invoke(main, ["--help"]).output
    assert [name for name in main.commands if f"\n  {name} " not in text] == []
    assert "Review and undo:" in text
