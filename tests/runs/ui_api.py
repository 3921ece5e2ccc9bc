"""The GraphQL API that the pages of Dagster's UI call."""

import json
import time
import urllib.request
from contextlib import suppress

from tests.servers import eventually

LOCATION = "etl_assets.definitions"


def answers(address):
    with suppress(OSError), urllib.request.urlopen(f"{address}/server_info", timeout=5):
        return True


def ask(address, query, **variables):
    """Call the API that the UI's pages call."""
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(
        f"{address}/graphql", body, {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=90) as answer:
        (found,) = json.load(answer)["data"].values()
    return found


def launch(address, job, config=None):
    selector = {"repositoryLocationName": LOCATION, "repositoryName": "__repository__"}
    parameters = {"selector": selector | {"jobName": job}, "runConfigData": config or {}}
    query = "mutation($p: ExecutionParams!) {launchRun(executionParams: $p) {%s}}"
    return ask(address, query % "... on LaunchRunSuccess {run {id}}", p=parameters)["run"]["id"]


def ending_of(address, run):
    def ended():
        time.sleep(0.5)
        query = "query($id: ID!) {runOrError(runId: $id) {... on Run {status}}}"
        status = ask(address, query, id=run)["status"]
        return status in ("SUCCESS", "FAILURE", "CANCELED") and status

    return eventually(ended, 180)
