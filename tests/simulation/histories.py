"""Makes a history from a seed, plays it on new databases, and shrinks one that fails."""

import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random

from tests import servers
from tests.simulation.origins import Database, Files, Log, keeps_log
from tests.simulation.people import People
from tests.simulation.periods import Periods
from tests.simulation.scenario import Scenario
from tests.site import Site

KINDS = ("database", "files", "log", "files", "periods", "people")
_WITH_OWN_STEPS = {"periods": Periods, "people": People}


def steps_of(seed, length):
    """List a history's steps, each with the seed of its own choices."""
    random = Random(seed)
    names = _WITH_OWN_STEPS.get(KINDS[seed % len(KINDS)], Scenario).STEPS
    return [(random.choice(names), random.getrandbits(32)) for _ in range(length)]


@contextmanager
def scenario_of(seed, engine, host):
    """Set up a seed's project, whose source is on the same kind of server as its target."""
    random, kind = Random(seed), KINDS[seed % len(KINDS)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def database(name):
            if not host:
                return servers.file_database(engine, folder, name)
            stack.callback(host.drop, made := host.database())
            return made

        site = Site(folder, database("warehouse"), generic=engine.startswith("generic"))
        if kind in _WITH_OWN_STEPS:
            yield _WITH_OWN_STEPS[kind](site, random)
            return
        erp = database("erp") if kind in ("database", "log") else None
        source = Log if kind == "log" and keeps_log(erp) else Database
        origin = source(site, erp, random) if erp else Files(site, random)
        stack.callback(origin.close)
        yield Scenario(site, origin, {"erp": erp.url} if erp else {}, random)


def failure_of(seed, steps, engine="sqlite", host=None):
    """Play these steps. Returns what went wrong, with the project and the steps up to there."""
    with scenario_of(seed, engine, host) as scenario:
        for place, (name, own_seed) in enumerate([*steps, ("settle", 0)]):
            try:
                getattr(scenario, name)(Random(own_seed))
            except Exception as error:
                return error, str(scenario), steps[: place + 1]
    return None


def shrunk(seed, failure, *database):
    """Leave out steps for as long as the history still fails in the same way."""
    error, _, steps = failure
    size = max(1, len(steps) // 2)
    while size:
        for start in range(len(steps) - size, -1, -size):
            again = failure_of(seed, steps[:start] + steps[start + size :], *database)
            if again and type(again[0]) is type(error):
                failure, steps = again, again[2]
        size //= 2
    return failure


def require_sound(seed, length, *database):
    """Play a seed's history, and raise with its shortest form if it fails."""
    if failure := failure_of(seed, steps_of(seed, length), *database):
        error, project, steps = shrunk(seed, failure, *database)
        raise AssertionError(f"seed {seed}, {project}: {steps}") from error
