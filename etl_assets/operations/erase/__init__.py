"""`erase`: removes one person's rows from all that we keep, and keeps them out of later loads.

Each step can be repeated, so an erasure that was killed is finished by the same command.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from etl_assets.engines import connect
from etl_assets.errors import DatabaseError, EtlError, counted
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased
from etl_assets.ledger.facts import Erasure
from etl_assets.ledger.forgetting import forget_cursors, forget_findings
from etl_assets.ledger.provenance import Provenance
from etl_assets.operations.erase import downstream, places
from etl_assets.operations.erase.matching import Rows
from etl_assets.operations.erase.recording import note_in_records, put_on_record
from etl_assets.operations.erase.request import Subject, subject_of
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.cleanup import discard, drop_copies
from etl_assets.pipeline.erased_columns import ErasedColumns
from etl_assets.pipeline.erasures import departed
from etl_assets.pipeline.inputs import reads_own_tables
from etl_assets.pipeline.predecessors import ask_other_ledgers
from etl_assets.pipeline.publish import lock_all
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.fingerprint import source_digest
from etl_assets.project.masking import key_sign, mask_key, noted_masks
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.tasks import ExportTask
from etl_assets.project.reading.reader import validated
from etl_assets.run import Run
from etl_assets.sources.hashes import hash_of


@dataclass(frozen=True)
class Cleared:
    """One place from which rows were removed."""

    table: str
    place: str
    rows: int | None
    """None where all of it goes, since nothing tells which of its rows are the person's."""
    environment: str | None = None


@dataclass
class ErasureReport:
    """What an erasure did or, in a dry run, would do."""

    table: str
    column: str
    dry_run: bool
    places: list[Cleared] = field(default_factory=list)
    rebuilt: list[str] = field(default_factory=list)
    """The tables that are built from it. An environment's has @ and that name after its own."""
    pending: dict[str, str] = field(default_factory=dict)
    """Each of those that may still hold the rows, with the reason."""
    not_reached: list[str] = field(default_factory=list)


def erase(run: Run, table: Table, column: str, value: str, *, dry_run: bool) -> ErasureReport:
    """Erase the rows from production and from each environment. The run history is the caller's."""
    with targets(run, [table]) as (target,):
        subject = subject_of(target, column, value)
        if not dry_run:
            lock_all([target])
            _keep_out(target, subject)
            erasure_notes.note(target, target.erased)
        unmatched = [*_unmatched(target, subject.column), *_former_places(target)]
    reason = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", run.reason, flags=re.IGNORECASE)
    reason = run.reason if value.isdecimal() and len(value) < 6 else reason  # It may be a ticket's.
    report, known = ErasureReport(table.name, subject.column, dry_run), [subject.rows]
    for project in (run.project, *environments(run.project, report.not_reached)):
        there = replace(run, project=project, reason=reason, known_plan=None)
        erasing = _Erasing(there, subject, report)
        erasing.carry_out(known)
        erasing.name_strangers()
    report.not_reached[:0] = [*unmatched, *_beyond_reach(run, table)]
    return report


def _keep_out(target: Target, subject: Subject) -> None:
    """Note the value for later loads, and its hash if another table may pass that on."""
    project, table = target.run.project, target.table
    columns = ErasedColumns(target)
    field, source = subject.field, source_digest(project, table)
    for earlier in _earlier_erasures(target):  # A repetition is known by its digest.
        digest = hash_of(subject.text, earlier.key)
        if columns.followed(earlier).column == subject.column and digest in earlier.digests:
            again = Erased(subject.column, earlier.key, [digest], "", subject.kind, source, field)
            target.ledger.erasures.put(target.name, [again])
    add = partial(target.ledger.erasures.add, target.name, source=source, field=field)
    add(subject.column, partial(hash_of, subject.text), kind=subject.kind)
    if project.mask_key and reads_own_tables(target):
        as_hashed = hash_of(subject.text, mask_key(project))
        add(subject.column, partial(hash_of, as_hashed), key_sign(project))


def _earlier_erasures(target: Target) -> Iterator[Erased]:
    """Yield the erasures that the table may have to repeat: its noted ones, and former names'."""
    erasures = target.ledger.erasures
    for note in erasure_notes.read(target.run):
        if note.binds(target.run.project, target.table):
            yield note.erased
    for name in departed(target, target.ledger):
        yield from () if erasures.is_settled(name) else erasures.of(name)


def _unmatched(target: Target, column: str) -> Iterator[str]:
    """Name the rows that may be the person's too, and that this value does not find."""
    project, name, key = target.run.project, target.table.name, target.key
    if len(key) == 1 and key[0] != column:
        yield (
            f"rows that had another {column} under the same key, also in versions and histories: "
            f"etl-assets erase {name} --where {key[0]}=VALUE"
        )
    if any(ErasedColumns(target).fields_in(target.record, column)[1:]):
        yield (
            f"earlier rows, such as closed versions and stale periods, whose {column} was read "
            "from another field: erase by a column that has kept its field"
        )
    records = target.ledger.provenance.of_published(target.name).values()
    masks = {each.masks.get(column, "") for each in records}
    in_use = noted_masks(project, {column: "hash"})[column] if project.mask_key else None
    if any(each.startswith("hash") and each != in_use for each in masks):
        yield (
            f"versions and periods whose {column} was hashed by another mask_key: give this "
            "command with that key too"
        )


def _former_places(target: Target) -> list[str]:
    """Name the other connections in which the table was published before it moved."""
    project, name = target.run.project, target.table.relation

    def place_in(ledger: Ledger, connection: str) -> list[str]:
        latest = ledger.publications.latest(ledger.engine.catalog.resolve(name))
        is_other = latest and latest != target.latest  # Two connections may lead to one database.
        return [f"the table of that name in the connection {connection}"] if is_other else []

    is_sole = sum(each.relation.table == name.table for each in project.tables.values()) == 1
    return ask_other_ledgers(target, place_in) if is_sole else []


def environments(project: ProjectSpec, unreached: list[str]) -> Iterator[ProjectSpec]:
    """Yield the project in each environment whose schema is known."""
    for name, environment in project.environments.items():
        try:
            project.resolve(environment.schema_)
        except EtlError as error:
            unreached.append(f"the environment {name}: {error}")
        else:
            yield validated(replace(project.origin, environment=name))


class _Erasing:
    """One erasure in production, or in one environment."""

    def __init__(self, run: Run, subject: Subject, report: ErasureReport) -> None:
        self._run, self._subject, self._report = run, subject, report
        self._environment = run.project.origin.environment
        self._homes = [home for home in run.project.homes if self._has_ledger(home)]

    def _has_ledger(self, home: str) -> bool:
        with connect(self._run.project, home, read_only=True) as engine:
            return bool(Ledger.find(engine, self._run.project))

    def _opened(self, names: Sequence[str], *, is_locked: bool = True) -> Iterator[Target]:
        """Open each of these tables in turn, under its lock."""
        project = self._run.project
        for table in (project.tables[name] for name in names if name in project.tables):
            if project.connection_of(table) in self._homes:
                with targets(self._run, [table]) as (target,):
                    if is_locked and not self._report.dry_run:
                        lock_all([target])
                    yield target

    def carry_out(self, known: list[Rows]) -> None:
        """Clear the table last, since a repetition finds the keys of its rows only there.

        `known` says which rows go. It gains their keys.
        """
        run, name = self._run, self._report.table
        following = self._followers()
        for target in self._opened([name]):
            if self._environment and not self._report.dry_run:
                _keep_out(target, self._subject)  # Its user may not see production's ledger.
            if self._environment and not self._is_read_alike(target):
                self._report.pending[f"{name}@{self._environment}"] = (
                    f"its {self._subject.column} is not read from the same field as production's. "
                    f"Drop it: etl-assets prune --env {self._environment} --drop"
                )
                return
            if target.key and tuple(target.key) != known[0].columns:
                known.append(places.keys_of(target, _own_places(target), known[0], target.key))
        selections, built, left = {name: known}, {}, {}
        for target in self._opened(following):
            selections[target.table.name] = downstream.passed_on(target, selections)
            self._clear_follower(target, selections[target.table.name])
            self._name_mixed_rows(target, selections)
            if target.latest and target.current and not run.project.is_view(target.table):
                built[target.table.name], others = downstream.repeatable_dates(target)
                if others and not selections[target.table.name]:
                    left[target.table.name] = (
                        f"{counted(others, 'period')} of it would get today's rows in place of "
                        f"those of their time. If that is right: etl-assets backfill --missing "
                        f"{target.table.name}. If not, erase from it by a column of its own."
                    )
        for target in self._opened([name]):
            self._clear_own(target)
        for target in self._opened(checking(run, name)):
            self._forget(target)
        suffix = f"@{self._environment}" if self._environment else ""
        undone = {} if self._report.dry_run else downstream.rebuild(run, built)
        waiting = downstream.behind_tasks(run, following, {name, *built})
        undone = left | undone | {each: why for each, why in waiting.items() if each in built}
        rebuilt = (each for each, dates in built.items() if dates and each not in undone)
        self._report.rebuilt += [each + suffix for each in rebuilt]
        self._report.pending |= {each + suffix: why for each, why in undone.items()}
        written = {run.project.connection_of(run.project.steps[n]) for n in (name, *following)}
        for home in () if self._report.dry_run else written.intersection(self._homes):
            with connect(run.project, home) as engine:
                engine.staging.overwrite_deleted()

    def _is_read_alike(self, target: Target) -> bool:
        """Whether the subject's column holds the same field in an environment's own table."""
        column, field = self._subject.column, self._subject.field
        if not (target.current and target.record):
            return True
        is_there = column in target.current.columns
        return is_there and ErasedColumns(target).published_field(column) == field

    def _followers(self) -> list[str]:
        """List the steps that are built from the table, or were by an earlier definition."""
        whole, name = self._run.whole, self._report.table
        found = {name, *downstream.built_from(whole, name)}
        others = [each for each in whole.order if each not in found]
        for target in self._opened(others, is_locked=False):
            if downstream.has_read(target, found):
                found |= {target.table.name, *downstream.built_from(whole, target.table.name)}
        return [each for each in whole.order if each in found and each != name]

    def _name_mixed_rows(self, target: Target, selections: Mapping[str, Sequence[Rows]]) -> None:
        """Name a follower whose past may have the values in rows that are not the person's."""
        table = target.table
        has_past = table.write_mode.keeps_versions or table.period
        if has_past and selections[table.name] and downstream.mixes_rows(target, selections):
            self._report.not_reached.append(
                f"what the past of {table.name} has taken into other rows, by a join or a window: "
                f"etl-assets erase {table.name} --where COLUMN=VALUE"
            )

    def name_strangers(self) -> None:
        """Name the tables that the ledger knows and this project lacks, as another branch's."""
        project = self._run.project
        for home in self._homes:
            with connect(project, home, read_only=True) as engine:
                ledger = Ledger.find(engine, project)
                own = {str(engine.catalog.resolve(t.relation)) for t in project.tables.values()}
                loaded = ledger.inventory.projects().items() if ledger else ()
                strangers = sorted(n for n, by in loaded if by == project.name and n not in own)
            if strangers:
                where = f" in {self._environment}" if self._environment else ""
                said = f"tables{where} that are not in the project's files: {', '.join(strangers)}"
                self._report.not_reached.append(said)

    def _note(self, target: Target, place: str, rows: int | None) -> None:
        cleared = Cleared(target.table.name, place, rows, self._environment)
        if rows != 0 and all(
            (c.table, c.place, c.environment) != (cleared.table, place, cleared.environment)
            for c in self._report.places
        ):
            self._report.places.append(cleared)

    def _forget(self, target: Target, **tests: object) -> None:
        found = forget_findings(target.ledger, target.name, dry_run=self._report.dry_run, **tests)  # type: ignore[arg-type]
        for kind, count in found.items():
            self._note(target, f"its {kind}", count)

    def _clear_own(self, target: Target) -> None:
        """Delete the rows from the table, its versions and its held loads, in one transaction."""
        subject, session, rows = self._subject, target.engine.session, self._subject.rows
        if not self._report.dry_run:
            places.end_loads(target, spares_held=True)
        columns = ErasedColumns(target)
        for place in _own_places(target):
            is_staged = place.held and place.table.name == place.held.staging
            record = target.ledger.provenance.of(place.made_by) if place.made_by else None
            if (place.keeper or is_staged) and (
                subject.column in place.added
                or not rows.can_be_in(place.table)
                or (record and columns.fields_in(record, subject.column) != [subject.field])
            ):
                self._note(target, place.label, None)
                if self._report.dry_run:
                    continue
                if place.keeper:
                    drop_copies(target, place.keeper)
                elif place.held:
                    discard(target, place.held)
        found = _own_places(target)
        counts = [rows.count(session, place.table) for place in found]
        for place, count in zip(found, counts, strict=True):
            self._note(target, place.label, count)
        self._forget(target, in_text=subject.is_in_text, in_row=subject.may_be_in_row)
        if self._report.dry_run or not (found or not self._environment):
            return
        undo_keys = {place.undo_key for place in found} | {tuple(target.key)}
        keys = {key: places.keys_of(target, found, rows, key) for key in undo_keys if key}
        with _explaining_references(target), session.transaction():
            for place in found:
                places.delete(target, place, rows)
                if key := place.undo_key or (tuple(target.key) if place.held else ()):
                    places.delete(target, place, keys[key])
            places.recount(target, found)
            forget_cursors(target.ledger, target.name, [subject.column])
            published = counts[0] if target.current else 0
            load = put_on_record(target, Erasure(subject.column, published))
            note_in_records(target, Provenance(last_purge=load))
        if target.current:
            target.engine.staging.analyze(target.name)  # Statistics quote the commonest values.

    def _clear_follower(self, target: Target, selections: Sequence[Rows]) -> None:
        """Drop its versions and staged loads. Rows that a rebuild may leave are deleted now."""
        session, table = target.engine.session, target.table
        keeping = target.ledger.publications.ask_with_previous(target.name).value
        found = [] if table.is_whole else places.published_places(target)
        for place in found:
            counts = (rows.count(session, place.table) for rows in selections)
            self._note(target, place.label, max(counts, default=0))
        if keeping:
            self._note(target, "its earlier versions", None)
        if target.ledger.loads.with_staging(target.name):
            self._note(target, "its staged and held loads", None)
        if table.write_mode.keeps_versions and target.current and not selections:
            self._report.not_reached.append(
                f"the closed versions of {table.name}, which takes over neither that column nor "
                f"the key unchanged: etl-assets erase {table.name} --where COLUMN=VALUE"
            )
        self._forget(target)
        if self._report.dry_run:
            return
        places.end_loads(target, spares_held=False)
        for publication in keeping:
            drop_copies(target, publication)
        with _explaining_references(target), session.transaction():
            for place in found:
                for rows in selections:
                    places.delete(target, place, rows)
            places.recount(target, found)
            forget_cursors(
                target.ledger, target.name, {c for rows in selections for c in rows.columns}
            )


def checking(run: Run, name: str) -> list[str]:
    """List the other tables whose checks read the table or one built from it, and may sample it."""
    whole = run.whole
    erased = {name, *downstream.built_from(whole, name)}
    return [
        other
        for other in run.project.tables
        if other not in erased
        and any(
            erased.intersection(whole.writers(each))
            for each in whole.dependencies[other].check_reads
        )
    ]


def _own_places(target: Target) -> list[places.Place]:
    return [
        *places.published_places(target),
        *places.version_places(target),
        *places.held_places(target),
    ]


@contextmanager
def _explaining_references(target: Target) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        referrers = [] if error.transient else target.engine.catalog.referrers(target.name)
        if not referrers:
            raise
        raise EtlError(
            f"the rows of {target.table.name} cannot be deleted: {error} If {referrers[0].table} "
            "references them, erase its rows first."
        ) from None


def _beyond_reach(run: Run, table: Table) -> Iterator[str]:
    """Name the places that may hold the rows, and that are not ours to change."""
    project, whole, source = run.project, run.whole, table.source
    read = (whole.dependencies.tables.get(each) for each in whole.dependencies[table.name].reads)
    parents = sorted(each.name for each in read if each and each is not table)
    if parents:
        yield f"the tables that it is built from: {', '.join(parents)}"
    if isinstance(source, FileSource):
        yield f"its source files: {source.shown_path}"
        if source.archive:
            yield f"their archive: {source.archive}"
    elif not project.is_made_at_home(table) or not parents:
        where = getattr(source, "connection", None) or getattr(source, "python", None)
        yield f"its source: {where or project.connection_of(table)}"
    own = source_digest(project, table)
    for other in project.tables.values():
        if other.name != table.name and source_digest(project, other) == own:
            yield f"{other.name}, which has the same source: erase from it too"
    built = downstream.built_from(whole, table.name)
    for task in (project.tasks[name] for name in built if name in project.tasks):
        if isinstance(task, ExportTask):
            yield f"the exports of {task.name}: {task.export.to.partition('?')[0]}"
        else:
            yield f"what the task {task.name} has written"
        for other in project.tables.values():
            if task.name in other.after and other.name not in built:
                yield f"{other.name}, if it loads what {task.name} writes: erase from it too"
    yield "exports that people have made, and backups and replicas of the database"
    if not project.dialect_of(project.connection_of(table)).is_file:
        yield "the server's own log and free pages, until it writes over them"
