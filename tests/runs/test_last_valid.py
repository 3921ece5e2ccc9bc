"""The service goes on with the last valid project, whichever of its files has a mistake."""

import stat

import pytest

from etl_assets import Project, ProjectError
from etl_assets.orchestration.code_server import CodeServer
from etl_assets.orchestration.internals.tables import state_of
from etl_assets.orchestration.loading import definitions_of
from etl_assets.orchestration.runs.report import report_of
from etl_assets.project.fingerprint import fingerprint
from etl_assets.service import mistakes
from etl_assets.service.outbox import Outbox
from tests.site import pair_table, pairs_csv

MISTAKES = {
    "key": ("etl.yaml", "name:", "nmae:"),
    "syntax": ("etl.yaml", "name:", "[name:"),
    "job": ("etl.yaml", "- t+", "- nothing"),
    "included file": ("more.yaml", "source", "sorce"),
    "header": ("models/total.sql", "group", "grop"),
    "circle": ("models/total.sql", "from t", "from last"),
    "missing SQL": ("more.yaml", "last.sql", "lost.sql"),
}


@pytest.fixture
def service(site, history, webhook, tmp_path_factory):
    """A code server that has seen the project while it was valid."""
    site.define(
        tables={"t": pair_table()},
        include="more.yaml",
        models="models",
        vars={"code": "007"},
        jobs={"j": {"select": ["t+"]}},
        alerts=[webhook.url],
    )
    site.write("more.yaml", "tables: {last: {source: {sql: last.sql}}}")
    site.write("last.sql", "select n, :code as code from total")
    site.write("models/total.sql", "/* etl: {group: sums} */ select sum(n) as n from t")
    site.write("t.csv", pairs_csv(3))
    server = CodeServer(history(), site.folder / "etl.yaml", tmp_path_factory.mktemp("own"), print)
    assert [server.look(), server.look()] == [True, False]
    return server


def edit(site, name, old, new):
    site.write(name, (site.folder / name).read_text().replace(old, new))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_leaves_the_project_as_it_was_until_it_is_mended(site, service, mistake):
    def defined(project):
        tables = project.tables.values()
        return project.model_dump(), [fingerprint(project, table) for table in tables]

    before, (name, old, new) = defined(site.project), MISTAKES[mistake]
    edit(site, name, old, new)
    assert [service.look(), service.look()] == [True, False]
    kept = Project.last_valid(site.folder).spec
    assert kept.origin.mistake and defined(kept) == before
    edit(site, name, new, old)
    assert service.look() and not Project.last_valid(site.folder).spec.origin.mistake


def test_runs_go_on_and_all_who_look_are_told_once(site, db, service, history, cli, webhook):
    def tell():
        state = state_of(history(), Project.last_valid(site.folder).spec)
        mistakes.tell(state), mistakes.tell(state), Outbox(state).flush(20)
        return [alert["title"] for alert in webhook]

    assert tell() == []
    edit(site, *MISTAKES["header"]), edit(site, "last.sql", "select n", "select -n as n")
    assert tell() == ["test: the project has a mistake"]
    assert 'total.sql:1: tables.total.grop: unknown key "grop"' in webhook[0]["message"]
    project = Project.last_valid(site.folder).spec
    defs = definitions_of(project)
    job, table = defs.resolve_job_def("j"), defs.resolve_assets_def("t").get_asset_spec()
    assert all('unknown key "grop"' in each.description for each in (job, table))
    report = report_of(history(), project, job.execute_in_process(instance=history()).run_id)
    assert (report.status, db.rows("select n, code from last")) == ("success", [(3, "007")])
    edit(site, "models/total.sql", "grop", "group")
    assert tell()[1:] == ["test: the project is valid again"]
    assert "Warning: this is the last valid project" in cli.text("logs", report.run_id)


def test_what_is_kept_is_closed_to_others_and_written_again_if_it_is_lost(site, service):
    (kept,) = site.folder.glob(".etl-assets/last-valid-*")
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    edit(site, *MISTAKES["key"]), kept.unlink()
    with pytest.raises(ProjectError, match="nmae"):
        Project.last_valid(site.folder)
    assert service.look() and Project.last_valid(site.folder).spec.name == "test"
