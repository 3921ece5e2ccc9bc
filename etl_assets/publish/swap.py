"""One atomic publication of staged loads, which an engine's publisher carries out."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from etl_assets.engines import Engine
from etl_assets.engines.plan import PublishPlan
from etl_assets.engines.publisher import Plans, Requests
from etl_assets.engines.replies import Reply
from etl_assets.ledger import Ledger
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.publications import Action, Publication, next_moment
from etl_assets.ledger.state import State
from etl_assets.project.types import Name
from etl_assets.publish import in_place, planning, undo


@dataclass(frozen=True)
class LedgerSwap:
    """The `Swap` of these loads. There is a request for each."""

    engine: Engine
    ledger: Ledger
    requests: Requests
    loads: Sequence[Load]
    dates: Sequence[dt.date | None]
    """The dates of the rows, which in a rollback are not the loads'."""
    run_id: str
    action: Action
    warnings: dict[Name, list[str]] = field(default_factory=dict)
    """Each table's warnings, from its latest plan."""
    _latest: dict[Name, Reply[Publication | None]] = field(default_factory=dict)

    def carry_out(self) -> None:
        if self.requests[0].view:
            self.engine.publisher.publish_view(self)
        else:
            self.engine.publisher.publish(self)

    def plan(self) -> list[PublishPlan]:
        for request in self.requests:  # These travel with the plan's first queries.
            self._latest[request.target] = self.ledger.publications.ask_latest(request.target)
        plans = planning.plan_all(self.engine, self.requests)
        for plan in plans:
            self.warnings[plan.request.target] = planning.warnings(self.engine, plan)
        return plans

    def objections(self, plan: PublishPlan) -> list[str]:
        return planning.objections(self.engine, plan)

    def refuse_orphans(self, plan: PublishPlan, plans: Plans) -> None:
        referrers = self.engine.catalog.referrers(plan.request.target)
        in_place.refuse_orphans(self.engine, plan, referrers, plans)

    def copy_previous(self, plan: PublishPlan) -> None:
        session, request = self.engine.session, plan.request
        if request.scope.keeps_copy:
            names = session.quote(*(column.name for column in plan.previous_columns))
            kept = session.execute(
                f"insert into {session.table(request.previous)} ({names}) select {names} from "
                f"{session.table(request.target)} t "
                f"where {request.scope.replaced(session, request.staged)}",
                request.scope.binds,
            )
            self._note_kept(plan, kept.count)

    def _note_kept(self, plan: PublishPlan, rows: int) -> None:
        """Note the rows of an unlogged copy, which a crash of the server would empty."""
        if self.engine.publisher.publications_taking(plan.request.previous.schema):
            self.ledger.facts.store(self._load_of(plan).id, Facts(kept=rows))

    def _load_of(self, plan: PublishPlan) -> Load:
        return self.loads[[r.target for r in self.requests].index(plan.request.target)]

    def write_rows(self, plans: Plans) -> None:
        counts = in_place.write_rows(self.engine, plans)
        for plan in plans:
            if described := undo.describe(plan):
                written = asdict(counts[plan.request.target])
                facts = Facts(changes=described | {"counts": written})
                self.ledger.facts.store(self._load_of(plan).id, facts)
                if not plan.request.scope.keeps_copy:
                    self._note_kept(plan, sum(written.values()))

    def record(self, plans: Plans) -> list[dict[str, Any]]:
        publications, rows = self.ledger.publications, []
        for load, date, plan in zip(self.loads, self.dates, plans, strict=True):
            publication = Publication(
                load_id=load.id,
                table_name=load.table_name,
                period=load.period,
                together_id=self.loads[0].id,
                run_id=self.run_id,
                run_date=date,
                action=self.action,
                method=plan.method,
                reason=plan.reason,
                published_at=next_moment(self._latest[plan.request.target].value),
                row_count=load.written,
                accepted=load.accepted,
                owned=plan.changes.owned,
                previous=plan.request.previous if plan.previous_columns else None,
            )
            rows.append(publications.record(publication))
            self.ledger.loads.advance(load, State.PUBLISHED)
        return rows

    def replay(self, row: dict[str, Any]) -> None:
        self.ledger.publications.replay(row)
