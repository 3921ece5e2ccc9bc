"""Days that are loaded from files, and the months that are built from them."""

import datetime as dt
import itertools
from collections import Counter
from contextlib import suppress

from etl_assets.errors import EtlError
from etl_assets.operations.rollback import rollback
from etl_assets.operations.stale_periods import periods_to_build, periods_with_stale
from etl_assets.operations.verify import verify
from etl_assets.project.order.backfill import runs_between
from tests.simulation.runs import Runner, cut_at, failed_checks, records

DAYS = [dt.date(2026, 2, 27) + dt.timedelta(days=n) for n in range(4)]
PERIOD = "day >= :period_start and day < :period_end"


class Periods:
    """A month that `periods` calls published must be the sum of its days as they are."""

    STEPS = (
        *["deliver"] * 120, *["run_day"] * 5, *["run_month"] * 2, *["backfill"] * 2, "redefine",
        "roll_back", "roll_back", "drop", "empty", "kill", "verify",
    )  # fmt: skip

    def __init__(self, site, random):
        self.site, self.db, self.serial = site, site.db, itertools.count(1)
        self.archive, self.skips = random.random() < 0.6, random.random() < 0.4
        self.files, self.factor = {day: {} for day in DAYS}, 1
        for day in DAYS:
            self.deliver(random, day)
        self.define()

    def __str__(self):
        return f"periods; archive {self.archive}, skips {self.skips}"

    def define(self):
        source = {"csv": "in/%Y-%m-%d_*.csv", "settle": "0s"}
        total = f"select :period_start as day, sum(v) * {self.factor} as v from days where {PERIOD}"
        alike = {"columns": {"day": "date", "v": "integer"}, "skip_unchanged": self.skips}
        days = {
            "source": source | ({"archive": "done"} if self.archive else {}),
            "period": {"column": "day", "every": "day"},
        }
        months = {"source": {"sql": total}, "period": {"column": "day", "every": "month"}}
        self.site.define(tables={"days": alike | days, "months": alike | months})
        self.runner = Runner(self.site.folder)

    def sums(self, table, width):
        found = Counter()
        for row in records(self.db, table) or ():
            found[str(row["day"])[:width]] += row["v"] or 0
        return found

    def require_months_right(self):
        months, days = self.sums("months", 7), self.sums("days", 7)
        for period in periods_with_stale(self.runner.run(), self.runner.project.tables["months"]):
            month = str(period.period)[:7]
            if period.status == "published" and not self.is_tampered:
                assert months[month] == days[month] * self.factor, (month, months, days)

    is_tampered = False
    """Whether `days` was dropped or emptied by hand, and not all of it loaded since."""

    def load(self, name, date, **options):
        failed = failed_checks(self.runner.stage(run := self.runner.run(date, **options), [name]))
        assert not failed, failed
        self.runner.publish(run, [name])
        if name == "days":
            assert self.sums("days", 10)[str(date)] == sum(self.files[date].values()), date

    def deliver(self, random, day=None):
        day, number = day or random.choice(DAYS), random.randint(1, 3)
        self.files[day][number] = value = next(self.serial)
        self.site.write(f"in/{day}_{number}.csv", f"day,v\n{day},{value}\n")

    def run_day(self, random):
        self.load("days", random.choice(DAYS), force=self.archive)
        self.require_months_right()

    def run_month(self, random):
        if records(self.db, "days") is not None:
            self.load("months", random.choice(DAYS))
            self.require_months_right()

    def backfill(self, random):
        run, span, steps = self.runner.run(), (DAYS[0], DAYS[-1]), ["days", "months"]
        for date, names in runs_between(
            run.project, steps, *span, periods_to_build(run, steps, span)
        ):
            for name in names:
                self.load(name, date)
        self.is_tampered = False
        for table, count in zip(self.runner.tables(steps), (len(DAYS), 2), strict=True):
            found = periods_with_stale(run, table)
            assert [each.status for each in found] == ["published"] * count, found
        assert len(self.sums("days", 10)) == len(DAYS)
        self.require_months_right()

    settle = backfill

    def verify(self, random):
        self.backfill(random)
        found = verify(self.runner.run(), self.runner.project.tables["months"])
        assert not found.differs, found

    def redefine(self, random):
        self.factor = random.choice([factor for factor in (1, 2, 3) if factor != self.factor])
        self.define()
        self.require_months_right()

    def roll_back(self, random):
        with suppress(EtlError):
            rollback(
                self.runner.run(), self.runner.project.tables[random.choice(["days", "months"])]
            )
        self.require_months_right()

    def drop(self, random):
        name = random.choice(["days", "months"])
        self.is_tampered |= name == "days"
        self.db.execute(f"drop table if exists {name}")

    def empty(self, random):
        if records(self.db, name := random.choice(["days", "months"])) is not None:
            self.is_tampered |= name == "days"
            self.db.execute(f"delete from {name}")

    def kill(self, random):
        run = self.runner.run(random.choice(DAYS))
        with suppress(Exception), cut_at(random.randrange(70)):
            if not failed_checks(self.runner.stage(run, ["days"])):
                self.runner.publish(run, ["days"])
