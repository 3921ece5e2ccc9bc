"""Real Dagster runs, in the test's own process: starting Python anew would cost seconds each."""

import http.server
import json
import os
import threading

import pytest
from click.testing import CliRunner

from etl_assets.cli import main
from etl_assets.orchestration import instance


class Cli:
    def __init__(self, folder):
        self.folder = folder

    def text(self, *arguments, code=0):
        return self._invoke(arguments, code).output

    def __call__(self, *arguments, code=0):
        return json.loads(self._invoke([*arguments, "--json"], code).stdout)

    def _invoke(self, arguments, code):
        words = ["-p", str(self.folder), *map(str, arguments)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result


@pytest.fixture
def cli(site):
    return Cli(site.folder)


@pytest.fixture
def history(site):
    """The project's Dagster instance, opened once the test has defined the project."""
    opened = []

    def open_once():
        if not opened:
            opened.append(manager := instance.opened(site.project))
            opened.append(manager.__enter__())
        return opened[1]

    yield open_once
    if opened:
        opened[0].__exit__(None, None, None)


@pytest.fixture(autouse=True)
def _environment_is_restored():
    before = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def webhook():
    """A list of the messages received, with the Apprise `url` that reaches it."""

    class Messages(list):
        url = ""

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    messages = Messages()
    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        messages.url = f"json://127.0.0.1:{server.server_port}/secret-token"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield messages
        server.shutdown()
