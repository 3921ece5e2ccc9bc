"""Alerts and pings wait in the run history until their receiver has taken them.

A letter names its receiver by a digest, so that no URL is stored. Where a URL has several
recipients, the letter stays until the last has it, and notes those that it has `served`.
"""

import datetime as dt
import hashlib
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from etl_assets.alerts import delivery
from etl_assets.alerts.message import Alert, Line, Rank
from etl_assets.project.model.alert_routes import AlertRoute
from etl_assets.secrets import passwords_in
from etl_assets.service.deadlines import side_by_side
from etl_assets.service.state import State

Letter = dict[str, Any]

ALERTS_KEPT = dt.timedelta(days=7)
MOST_KEPT = 50
"""The most alerts that wait for one receiver."""
_PINGS_KEPT = dt.timedelta(minutes=10)
_LEASE = 120.0
"""Seconds after which a sender that has not reported back is taken for dead."""
_LONGEST_PAUSE = 300.0
_SLOW = 3.0
_MOST_TOPICS = 500


class Outbox:
    """A project's unsent alerts, shared by all its processes. An environment's stays empty."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.project = state.project

    def post(
        self, words: Callable[[AlertRoute], Alert | None], *, run_id: str = "", topic: str = ""
    ) -> None:
        """Queue the alert that `words` gives each receiver. No `topic` is posted twice."""
        self.project.protect_secrets()
        letters = [
            _letter(to, ALERTS_KEPT, run_id, asdict(alert.redacted()))
            for to, route in _addressed(self.project.alerts).items()
            if (alert := words(route))
        ]
        self._add(letters, topic)

    def post_ping(self, job: str, run_id: str) -> None:
        self._add([_letter(f"job {job}", _PINGS_KEPT, run_id, None)], "")

    def flush(self, seconds: float, *, is_daemon: bool = False) -> list[str]:
        """Send what is due, to each receiver in order, and return a line for each failure.

        What is under way after `seconds` goes on, for as long as the process does.
        """
        waiting = {letter["to"] for letter in self.state.get("outbox").get("letters", ())}
        lines: list[str] = []
        deadline = time.monotonic() + seconds
        senders = {to: partial(self._send_all, to, is_daemon, deadline, lines) for to in waiting}
        side_by_side(senders, seconds)
        return sorted(lines)

    def undelivered(self) -> list[str]:
        """Describe each receiver that has failed to take what is still waiting for it."""
        letters = self.state.get("outbox").get("letters", ())
        problems = {each["to"]: each["problem"] for each in letters if each["tries"]}
        receivers = ((self._receiver(to), problem) for to, problem in problems.items())
        return [f"{to[0]} is not delivered yet: {problem}" for to, problem in receivers if to]

    def _amend(self, change: Callable[[list[Letter]], Any]) -> Any:
        return self.state.amend("outbox", lambda box: change(box.setdefault("letters", [])))

    def _add(self, letters: list[Letter], topic: str) -> None:
        def add(box: dict[str, Any]) -> None:
            if topic:
                if topic in (topics := box.get("topics", [])):
                    return
                box["topics"] = [*topics, topic][-_MOST_TOPICS:]
            box["letters"] = every = [*box.get("letters", ()), *letters]
            for to in {letter["to"] for letter in letters}:
                for oldest in [each for each in every if each["to"] == to][:-MOST_KEPT]:
                    every.remove(oldest)

        if letters and not self.project.environment:
            self.state.amend("outbox", add)

    def _receiver(self, to: str) -> tuple[str, str] | None:
        """Return a receiver's label and stated URL, if the project still has it."""
        for number, (address, route) in enumerate(_addressed(self.project.alerts).items(), 1):
            if address == to:
                return delivery.label(self.project, number), route.url
        job = self.project.jobs.get(to.removeprefix("job "))
        return (f"The ping of {to}", job.ping) if job and job.ping else None

    def _send_all(self, to: str, is_daemon: bool, deadline: float, lines: list[str]) -> None:
        receiver, passed = self._receiver(to), set[str]()
        stuck: dict[str, delivery.SendFailure] = {}
        for letter in self._amend(partial(_expire, to)):
            if receiver and letter["alert"]:
                lines.append(f"{receiver[0]} was given up: {letter['alert']['title']}.")
        while receiver and time.monotonic() < deadline:
            if not (letter := self._amend(partial(_claim, to, is_daemon, passed))):
                return
            (label, url), began = receiver, time.monotonic()
            recipients = delivery.Recipients(set(letter.get("served", ())), stuck)
            if letter["alert"]:
                problem = delivery.deliver(self.project, url, self._alert(letter), recipients)
            else:
                problem = delivery.ping(self.project, url)
            is_slow = time.monotonic() - began > _SLOW
            self._amend(partial(_settle, letter["id"], problem, is_slow, recipients.served))
            if problem:
                line = f"{label} was not delivered: {problem.text} It will be tried again."
                if line not in lines:
                    lines.append(line)
                if not letter["tries"]:
                    facts = {"project": self.project.scoped_name}
                    self.state.storage.log(letter["run"], line, facts)
                if not (problem.is_about_message or recipients.has_others):
                    return
                passed.add(letter["id"])

    def _alert(self, letter: Letter) -> Alert:
        alert = Alert.from_json(letter["alert"])
        if not letter["tries"] and time.time() - letter["at"] < 60:
            return alert
        at = dt.datetime.fromtimestamp(letter["at"], self.project.zone)
        late = Line(f"Delayed: this alert is from {at:%Y-%m-%d %H:%M %Z}.", Rank.RUN)
        return replace(alert, paragraphs=[[late], *alert.paragraphs])


def _addressed(routes: Iterable[AlertRoute]) -> dict[str, AlertRoute]:
    """Key the routes by a digest of their URL, less any password, which a digest could betray.

    Routes that differ only in their password are told apart by their order.
    """
    found: dict[str, AlertRoute] = {}
    for route in routes:
        stated = route.url
        for password in passwords_in(stated):
            stated = stated if "${" in password else stated.replace(password, "")
        address = hashlib.sha256(stated.encode()).hexdigest()[:12]
        while address in found:
            address += "+"
        found[address] = route
    return found


def _letter(to: str, kept: dt.timedelta, run_id: str, alert: dict[str, Any] | None) -> Letter:
    now = time.time()
    letter = {"id": uuid.uuid4().hex, "to": to, "run": run_id, "alert": alert, "at": now}
    return letter | {"expires": now + kept.total_seconds(), "tries": 0}


def _expire(to: str, letters: list[Letter]) -> list[Letter]:
    old = [each for each in letters if each["to"] == to and each["expires"] < time.time()]
    letters[:] = [each for each in letters if each not in old]
    return old


def _claim(to: str, is_daemon: bool, passed: Iterable[str], letters: list[Letter]) -> Letter | None:
    """Lease the receiver's oldest letter, unless another process has it or it is paused.

    A new letter ends the pause, and a run minds it only if the receiver kept the last one waiting.
    """
    now, mine = time.time(), [each for each in letters if each["to"] == to]
    left = [each for each in mine if each["id"] not in passed]
    if not left or any(each.get("leased", 0) > now for each in mine):
        return None
    first = left[0]
    is_paused = first.get("paused", 0) > now and (is_daemon or first["is_slow"])
    if is_paused and left[-1]["at"] < first["tried"]:
        return None
    first["leased"] = now + _LEASE
    return first


def _settle(
    id: str,
    problem: delivery.SendFailure | None,
    is_slow: bool,
    served: set[str],
    letters: list[Letter],
) -> None:
    for letter in [each for each in letters if each["id"] == id]:
        if not problem:
            letters.remove(letter)
        else:
            pause = min(10.0 * 2 ** min(letter["tries"], 10), _LONGEST_PAUSE)
            now = time.time()
            letter.update(tries=letter["tries"] + 1, tried=now, paused=now + pause, leased=0)
            letter.update(problem=problem.text, is_slow=is_slow, served=sorted(served))
