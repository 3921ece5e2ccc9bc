"""A project folder with its database, driven below Dagster or through the command line."""

import datetime as dt
import json
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

import pytest
import yaml

from etl_assets.ledger import Ledger
from etl_assets.pipeline.audit import evaluate_checks
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.prepare import truncate
from etl_assets.pipeline.publish import swap
from etl_assets.pipeline.stage import load
from etl_assets.project.reading.reader import read_project
from etl_assets.project.types import Name
from etl_assets.run import Run
from etl_assets.tasks import runner
from tests.servers import FILES

ENGINES = ["sqlite", "postgres", "mariadb", "mysql", "generic-postgres", "duckdb"]
ENGINES += ["generic-external"] * ("ETL_TEST_URL" in os.environ)
THOROUGH = "ETL_TEST_ALL" in os.environ
everywhere = pytest.mark.on(*ENGINES)
on_servers = pytest.mark.on(*(name for name in ENGINES if name not in FILES))

DAY = dt.date(2026, 3, 1)


def pairs_csv(count, n=1):
    """A CSV with the ids 1 to count, and one n for all."""
    return "".join(["id,n\n", *(f"{id},{n}\n" for id in range(1, count + 1))])


def pair_table(path="t.csv", **keys):
    """The table for `pairs_csv`."""
    return {
        "source": {"csv": path},
        "columns": {"id": "integer", "n": "integer"},
        "key": "id",
    } | keys


@dataclass
class Outcome:
    """Of one table. `publication` is None if a check stood in the way."""

    load: object
    verdicts: dict
    publication: object = None
    partners: dict = field(default_factory=dict)

    @property
    def failed(self):
        return [name for name, verdict in self.verdicts.items() if not verdict.passed]


class Command:
    """One `etl-assets` process."""

    def __init__(self, arguments, folder, variables):
        self._streams = [tempfile.TemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", "etl_assets", *map(str, arguments)],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=self._streams[0],
            stderr=self._streams[1],
            start_new_session=True,
        )

    def wait(self, code=0, seconds=180):
        self.process.wait(seconds)
        for stream in self._streams:
            stream.seek(0)
        self.stdout, self.stderr = (stream.read() for stream in self._streams)
        self.output = self.stdout + self.stderr
        assert code in (None, self.process.returncode), self.output
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def json(self):
        return json.loads(self.stdout)


class Site:
    def __init__(self, folder, db, generic=False):
        self.folder, self.db, self.variables = folder, db, {}
        self.connection = {"url": db.url} | ({"engine": "generic"} if generic else {})
        self._commands, self.environment = [], None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for command in self._commands:
            command.kill()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def define(self, connections=None, **keys):
        """Write etl.yaml, with this site's database as `warehouse`."""
        spec = {"name": "test", "connections": {"warehouse": self.connection} | (connections or {})}
        unshared = json.loads(json.dumps(spec | keys))
        self.write("etl.yaml", yaml.safe_dump(unshared, sort_keys=False, allow_unicode=True))

    @property
    def project(self):
        return read_project(self.folder, environment=self.environment)

    def run(self, date=DAY, **options):
        return Run(self.project, str(uuid.uuid4()), date, **options)

    def stage(self, name="t", run=None):
        """Truncate, load and check a table, with its partners."""
        run = run or self.run()
        tables = [run.project.tables[each] for each in run.project.partners(name)]
        for table in tables:
            truncate(run, table)
            load(run, table)
        outcomes = {
            each.table.name: Outcome(
                each.load, {verdict.name: verdict for verdict in each.verdicts}
            )
            for each in evaluate_checks(run, tables)
        }
        outcomes[name].partners = outcomes
        return outcomes[name]

    def publish(self, name="t", **options):
        """The four ops. What they raise is raised."""
        run = self.run(**options)
        outcome = self.stage(name, run)
        verdicts = (v for each in outcome.partners.values() for v in each.verdicts.values())
        if not run.trial and not any(verdict.blocks for verdict in verdicts):
            tables = [run.project.tables[each] for each in outcome.partners]
            for table, publication in zip(tables, swap(run, tables), strict=True):
                outcome.partners[table.name].publication = publication
                analyze(run, table)
        return outcome

    def perform(self, name, **options):
        run = self.run(**options)
        return runner.perform(run, run.project.tasks[name])

    def ledger(self, question, name="t"):
        """Call `question(ledger, target)`."""
        run = self.run()
        with run.connect(run.project.tables[name]) as engine:
            ledger = Ledger.recovered(engine, run.project) or Ledger.open(engine, run.project)
            return question(ledger, engine.catalog.resolve(Name.parse(name)))

    def rejects(self, name="t"):
        return self.ledger(lambda it, table: it.rejects.of(it.loads.last_read(table)), name)

    def verdicts(self, name="t"):
        return self.ledger(lambda it, table: it.verdicts.of(table), name)

    def history(self, name="t"):
        return self.ledger(lambda it, table: it.publications.history(table), name)

    def start(self, *arguments):
        self._commands.append(Command(arguments, self.folder, self.variables))
        return self._commands[-1]

    def cli(self, *arguments, code=0):
        return self.start(*arguments).wait(code)

    def ask(self, *arguments, code=0):
        return self.cli(*arguments, "--json", code=code).json
