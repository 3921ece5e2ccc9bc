"""What each alert says to each receiver."""

import datetime as dt
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from etl_assets.alerts.message import Alert, Line, Rank, Severity
from etl_assets.errors import LEFT_OUT, EtlError, counted, for_alert, ignoring
from etl_assets.orchestration import names
from etl_assets.orchestration.links import check_url
from etl_assets.project.model.alert_routes import AlertRoute
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.service.incidents import IncidentUpdate, awaits_review
from etl_assets.service.results import RunResult, StepResult
from etl_assets.sources.request import DRIFT_MARK, LAG_MARK

_MOST_STEPS = 15
_PARTITION = re.compile(r"(\w+)=[^/\n=]+/")


def about_run(report: RunResult, change: IncidentUpdate, route: AlertRoute) -> Alert | None:
    """Word a run's alert for one receiver, or return None if nothing concerns it."""
    if report.no_publish and route.level == "error":
        return None
    return _RunAlert(change.project, report, change.heard_by(route), route).alert()


@dataclass(frozen=True)
class _RunAlert:
    """The part of a run that concerns one receiver."""

    project: ProjectSpec
    report: RunResult
    change: IncidentUpdate
    route: AlertRoute

    @cached_property
    def own(self) -> dict[str, StepResult]:
        every = self.report.steps.items()
        return {n: step for n, step in every if self.route.covers(self.project.steps.get(n))}

    @cached_property
    def blocked(self) -> list[str]:
        """The receiver's steps that were skipped because of another group's failure."""
        new, own = self.change.new, self.own
        return [n for n, step in own.items() if n in new and step.because not in (None, *own)]

    @cached_property
    def failed(self) -> list[str]:
        """The failed steps that concern the receiver, but for loads that only await a review."""
        causes = {self.own[name].because for name in self.blocked}
        failed = (n for n in self.report.names("failed") if n in self.own or n in causes)
        return [name for name in failed if not awaits_review(self.report.steps[name])]

    @cached_property
    def notable(self) -> dict[str, StepResult]:
        """Where it looks for warnings."""
        own = self.own.items() if self.route.level == "warn" else ()
        return {name: step for name, step in own if name not in self.failed}

    @cached_property
    def drift(self) -> dict[str, list[str]]:
        return self._warnings(DRIFT_MARK)

    @cached_property
    def lag(self) -> dict[str, list[str]]:
        return self._warnings(LAG_MARK)

    def _warnings(self, mark: str) -> dict[str, list[str]]:
        steps = self.own if self.route.level == "warn" else self.failed
        return {
            name: told
            for name in steps
            if (told := [w for w in self.report.steps[name].warnings if w.startswith(mark)])
        }

    @cached_property
    def gaps(self) -> dict[str, list[str]]:
        """The failed periods that recovered tables still lack."""
        after = self.change.after
        return {name: list(after[name].periods) for name in self.change.recovered if name in after}

    @property
    def is_broken(self) -> bool:
        """The run failed as a whole, before all of its steps here had ended well."""
        report = self.report
        is_undone = not report.steps or any(step.status != "success" for step in self.own.values())
        is_whole = report.died or report.cause or not report.names("failed")
        has_failed = report.died or report.status == "failed"
        return bool(has_failed and is_whole and (is_undone or not self.route.groups))

    def alert(self) -> Alert | None:
        if not (found := self._headline()):
            return None
        headline, severity = found
        if severity == "failure" and self.report.no_publish:
            severity = "warning"
        paragraphs = [
            list(map(_without_partitions, lines)) for lines in self._paragraphs() if lines
        ]
        title = f"{self.project.name}: {headline}"
        return Alert(title, paragraphs, severity, self.change.opens, self.change.closes)

    def _headline(self) -> tuple[str, Severity] | None:
        steps, notable, recovered = self.report.steps, self.notable, self.change.recovered
        if self.is_broken and self.report.died:
            return "a run died", "failure"
        if self.blocked and not any(name in self.own for name in self.failed):
            causes = _listed(self.failed)
            return f"{_listed(self.blocked)} did not run, as {causes} failed", "failure"
        if self.failed and self.report.verify:
            return f"the verification of {_listed(self.failed)} failed", "failure"
        if failed := self.failed:
            held = [name for name in failed if steps[name].held]
            which = "" if held == failed else f"{_listed(held)} "
            also = f" and {which}{_are(held)} held for approval" if held else ""
            return f"{_listed(failed)} failed{also}", "failure"
        if self.is_broken:
            return "a run failed", "failure"
        if held := [name for name, step in notable.items() if awaits_review(step)]:
            return f"{_listed(held)} {_are(held)} held for approval", "warning"
        checks = [(name, c) for name, step in notable.items() for c in step.failed_checks.values()]
        if warned := list(dict.fromkeys(name for name, check in checks if not check.accepted)):
            return f"a check of {_listed(warned)} failed", "warning"
        if aside := [name for name, step in notable.items() if step.set_aside]:
            return f"a file of {_listed(aside)} was set aside", "warning"
        if recovered:
            how = ", with a failed check accepted" if checks else ""
            if self.gaps:
                lacking = sorted({period for left in self.gaps.values() for period in left})
                how = f" for {self.report.date}, with {_listed(lacking)} still to load"
            return f"{_listed(recovered)} recovered{how}", "success"
        if accepted := list(dict.fromkeys(name for name, _ in checks)):
            return f"a failed check of {_listed(accepted)} was accepted", "success"
        if self.lag:
            return f"the source's log passes max_lag at {_listed(list(self.lag))}", "warning"
        if self.drift:
            return f"schema drift at {_listed(list(self.drift))}", "warning"
        return None

    def _paragraphs(self) -> Iterator[list[Line]]:
        report, drift = self.report, self.drift
        if self.is_broken:
            if report.died:
                yield [Line(f"The run has died: {report.died}.")]
            if report.cause:
                yield [Line(f"The run could not go on: {for_alert(report.cause)}")]
        troubled = [*self.failed, *(n for n, step in self.notable.items() if step.failed_checks)]
        yield from (list(self._about(name)) for name in troubled[:_MOST_STEPS])
        yield _also("Also", troubled)
        files = ((n, *each) for n, step in self.notable.items() for each in step.set_aside.items())
        for name, path, why in islice(files, _MOST_STEPS):
            yield [Line(f"{name}: set aside {path}: {for_alert(why)}", Rank.ACTION)]
        for name in list(drift)[:_MOST_STEPS]:
            yield [Line(f"{name}: {for_alert(text)}", Rank.ACTION) for text in drift[name]]
        yield _also("Also with schema drift", list(drift))
        lags = [for_alert(text) for told in self.lag.values() for text in told]
        yield [Line(text, Rank.ACTION) for text in dict.fromkeys(lags)][:_MOST_STEPS]
        if left := [name for name in report.names("skipped", "cancelled") if name in self.own]:
            text = f"Left as they were: {_listed(left, _MOST_STEPS)}."
            yield [Line(text, Rank.ACTION), *_owners(self.project, self.blocked)]
        if recovered := self.change.recovered:
            yield [Line(f"Recovered: {', '.join(recovered)}. Readers see the new data.")]
        for name, gaps in islice(self.gaps.items(), _MOST_STEPS):
            listing = f"etl-assets periods {shlex.quote(name)}"
            yield [Line(f"{name} still lacks its load for {_listed(gaps, 10)}. See: {listing}")]
        job = f" of job {report.job}" if report.job else ""
        date = f" for {report.date}" if report.date else ""
        trial = " It was a trial, with --no-publish." if report.no_publish else ""
        link = _link(self.project, "Open the run", f"runs/{report.run_id}", Rank.RUN)
        yield [
            Line(f"The run{job}{date} ended as {report.status}.{trial}", Rank.ACTION),
            *link,
            Line(f"See it: etl-assets status {report.run_id}", Rank.DETAIL if link else Rank.RUN),
        ]

    def _about(self, name: str) -> Iterator[Line]:
        """Say why a step failed or warns, in the wordings that hold no value of a row."""
        step = self.report.steps[name]
        said = for_alert(step.error, f"{name}: {LEFT_OUT}").splitlines() if step.error else []
        if said:
            yield Line(said[0])
            for line in said[1:]:
                yield Line(line, Rank.ACTION if "etl-assets approve" in line else Rank.DETAIL)
            if self.report.died and step.kind == "table":
                yield Line("Readers see the last data that passed its checks, whole.", Rank.DETAIL)
        elif step.published:
            rows = counted(step.written or 0, "new row")
            yield Line(f"{name}: published. Readers see the {rows}.")
        else:
            yield Line(f"{name}: not published. Readers see the table as it was.")
        for check, verdict in step.failed_checks.items():
            level = "accepted" if verdict.accepted else verdict.level
            # The check's own message, from the project file, may be followed by the finding.
            texts = (for_alert(verdict.finding), verdict.message.removesuffix(verdict.finding))
            untold = " ".join(text for text in texts if text not in "\n".join(said))
            rows = f", {counted(verdict.failing_rows, 'row')}" if verdict.failing_rows else ""
            text = f"{name}.{check} ({level}{rows})" + (f": {untold.strip()}" if untold else "")
            yield Line(text, Rank.DETAIL if said else Rank.CAUSE)
            page = check_url(self.project, name, check).lstrip("/")
            yield from _link(self.project, f"Open {name}.{check}", page, Rank.DETAIL)
        yield from _owners(self.project, [name])


def _without_partitions(line: Line) -> Line:
    """Blank the value in a folder's name such as customer=17, which is a column of its rows."""
    return line._replace(text=_PARTITION.sub(r"\1=…/", line.text))


def overdue(job: str, date: dt.date, due: dt.time, state: str) -> Alert:
    lines = [
        Line(f"Job {job} was due at {due:%H:%M}, and for {date} {state}."),
        Line("Readers see the last data that passed its checks.", Rank.DETAIL),
        Line("See its runs: etl-assets runs", Rank.ACTION),
    ]
    return Alert(f"job {job} is late", [lines], "failure")


def missed(job: str, dates: Sequence[dt.date], why: str) -> Alert:
    again = f"etl-assets run --job {shlex.quote(job)} --date {dates[0]}"
    lines = [
        Line(f"Job {job} did not run for {_listed(list(map(str, dates)), 31)}, because {why}."),
        Line("Readers see the last data that passed its checks.", Rank.DETAIL),
        Line(f"To make up for a date: {again}", Rank.ACTION),
    ]
    return Alert(f"job {job} missed {counted(len(dates), 'date')}", [lines], "failure")


def about_job(job: str, news: Alert, change: IncidentUpdate, route: AlertRoute) -> Alert | None:
    """Address an `overdue` or `missed` alert to a receiver that one of the job's steps concerns."""
    project, change = change.project, change.heard_by(route)
    if not (failure := change.new.get(f"job {job}")):
        return None
    own = [name for name in failure.steps if route.covers(project.steps[name])]
    link = _link(project, "Open the job", f"guess/{names.job_name(project, job)}", Rank.RUN)
    return replace(
        news,
        title=f"{project.name}: {news.title}",
        paragraphs=[[*news.paragraphs[0], *_owners(project, own), *link]],
        opens=change.opens,
    )


def _link(project: ProjectSpec, label: str, page: str, rank: Rank) -> list[Line]:
    with ignoring(EtlError, during="linking to the UI"):
        if base := project.resolve(project.ui_url or "").rstrip("/"):
            return [Line(label, rank, f"{base}/{page}")]
    return []


def _owners(project: ProjectSpec, steps: Iterable[str]) -> list[Line]:
    known = (project.steps[name] for name in steps if name in project.steps)
    owners = list(dict.fromkeys(owner for step in known for owner in step.owners))
    return [Line(f"Owners: {_listed(owners, _MOST_STEPS)}", Rank.ACTION)] if owners else []


def _also(label: str, names: Sequence[str]) -> list[Line]:
    rest = names[_MOST_STEPS:]
    return [Line(f"{label}: {', '.join(rest)}.", Rank.DETAIL)] if rest else []


def _are(names: Sequence[str]) -> str:
    return "is" if len(names) == 1 else "are"


def _listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
