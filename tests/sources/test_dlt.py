"""dlt's own REST client as a source. Its state moves only with a publication."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from etl_assets.errors import EtlError
from etl_assets.operations.rollback import rollback

MODULE = """
import dlt
from dlt.sources.helpers import requests
from dlt.sources.helpers.rest_client import RESTClient
from dlt.sources.helpers.rest_client.paginators import HeaderLinkPaginator
from dlt.sources.rest_api import rest_api_source

SESSION = requests.Client(request_max_attempts=1, raise_for_status=False).session
SESSION.trust_env = False
IS_TOLD = True

@dlt.resource(primary_key="id")
def changed(since=dlt.sources.incremental("at", initial_value=0)):
    client = RESTClient(URL, session=SESSION, paginator=HeaderLinkPaginator() if IS_TOLD else None)
    yield from client.paginate("rows", params={"since": since.start_value})

def rows(context):
    return changed()

def declared(context, names=("rows",)):
    since = {"type": "incremental", "cursor_path": "at", "initial_value": 0}
    endpoint = {"path": "rows", "params": {"since": since}}
    resources = [{"name": name, "primary_key": "id", "endpoint": endpoint} for name in names]
    client = {"base_url": URL, "session": SESSION}
    client["paginator"] = "header_link" if IS_TOLD else "auto"
    return rest_api_source({"client": client, "resources": resources})

def iterated(context):
    yield from RESTClient(URL, session=SESSION).paginate("rows", params={"since": 0})

def two(context):
    return declared(context, ["a", "b"])
"""


class Pages(BaseHTTPRequestHandler):
    """Two rows a page, with a link to the next."""

    has_links = True

    def do_GET(self):
        api, query = self.server, dict(parse_qsl(urlsplit(self.path).query))
        since, start = int(query["since"]), int(query.get("start", 0))
        api.asked += [] if start else [since]
        rows = [row for row in api.rows if row["at"] >= since][start:]
        self.send_response(500 if start and api.is_broken else 200)
        if rows[2:] and self.has_links:
            self.send_header(
                "Link", f'<{api.url}/rows?since={since}&start={start + 2}>; rel="next"'
            )
        self.end_headers()
        self.wfile.write(json.dumps(rows[:2]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def api(site, monkeypatch):
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("DLT_DATA_DIR", str(site.folder / "dlt_data"))
    with HTTPServer(("127.0.0.1", 0), Pages) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.rows, server.asked, server.is_broken = numbered(1, 5), [], False
        site.write("feed.py", f"URL = {server.url!r}\n{MODULE}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def numbered(first, last):
    return [{"id": id, "at": id, "n": 1} for id in range(first, last + 1)]


def define(site, function="rows", **keys):
    table = {"source": {"python": f"feed:{function}"}, "mode": "merge", "key": "id"}
    columns = dict.fromkeys(["id", "at", "n"], "integer")
    site.define(tables={"t": table | {"columns": columns} | keys})


def ids(site):
    return [id for (id,) in site.db.rows("select id from t order by id")]


@pytest.mark.parametrize("function", ["rows", "declared"])
def test_the_state_moves_only_with_a_publication(site, api, function):
    define(site, function, checks={"small": {"range": "n", "max": 1}})
    site.publish()
    api.rows += numbered(6, 9)
    api.is_broken = True
    with pytest.raises(EtlError, match=r"HTTPError.*500"):
        site.publish()
    api.is_broken, api.rows[-1]["n"] = False, 2
    assert site.publish().failed == ["small"]
    api.rows[-1]["n"] = 1
    site.publish(trial=True)
    assert ids(site) == [1, 2, 3, 4, 5]
    site.publish()
    assert ids(site) == list(range(1, 10))
    run = site.run()
    rollback(run, run.project.tables["t"])
    site.publish()
    site.publish()
    site.publish(full=True)
    assert (api.asked, ids(site)) == ([0, 5, 5, 5, 5, 5, 9, 0], list(range(1, 10)))


def test_the_state_does_not_pass_a_rejected_row(site, api):
    define(site, max_rejects=1)
    site.publish()
    api.rows += [{"id": 6, "at": 6, "n": "x"}, *numbered(7, 7)]
    site.publish(warn=(warnings := []).append)
    assert "state stays" in warnings[0]
    api.rows[5]["n"] = 1
    site.publish()
    assert (api.asked, ids(site)) == ([0, 5, 5], list(range(1, 8)))


@pytest.mark.parametrize(
    ("keys", "asked"),
    [
        ({"mode": "replace"}, [0, 0]),
        ({"deletes": {"missing": True}}, [0, 0]),
        ({"mode": "append", "cursor": "at"}, [0, 5]),
        ({"columns": {}}, [0, 5]),
    ],
)
def test_a_second_load_neither_loses_nor_doubles_rows(site, api, keys, asked):
    define(site, **keys)
    site.publish()
    assert not site.publish().failed
    assert (api.asked, ids(site)) == (asked, [1, 2, 3, 4, 5])


@pytest.mark.parametrize(("forward_only", "asked"), [(False, [0, 0]), (True, [0, 5])])
def test_a_table_that_turns_to_appending_has_each_row_once(site, api, forward_only, asked):
    define(site, mode="replace")
    site.publish()
    api.rows += numbered(6, 6)
    define(site, mode="append", cursor="at", forward_only=forward_only)
    site.publish()
    assert (api.asked, ids(site)) == (asked, [1, 2, 3, 4, 5, 6])


def test_a_source_of_several_resources_is_refused(site, api):
    define(site, "two")
    with pytest.raises(EtlError, match=r"resources a, b.*with_resources"):
        site.publish()


@pytest.mark.parametrize("function", ["rows", "declared", "iterated"])
def test_paging_that_dlt_cannot_detect_stops_the_table(site, db, api, function, monkeypatch):
    monkeypatch.setattr(Pages, "has_links", False)
    site.write("feed.py", f"URL = {api.url!r}\n{MODULE}\nIS_TOLD = False")
    site.define(tables={"t": {"source": {"python": f"feed:{function}"}}})
    with pytest.raises(EtlError, match="cannot tell how this API pages"):
        site.publish()
    assert "t" not in db.tables()


def test_dlt_finds_its_secrets_in_the_projects_folder(site, db, api):
    site.write(".dlt/secrets.toml", 'word = "sesame"')
    site.write("told.py", "import dlt\nWORD = dlt.secrets['word']\nrows = lambda _: [{'w': WORD}]")
    site.define(tables={"t": {"source": {"python": "told:rows"}}})
    site.publish()
    assert db.rows("select w from t") == [("sesame",)]
