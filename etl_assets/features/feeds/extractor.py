"""The extractor of a source of files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import msgspec

from etl_assets.engines.names import ledger_name
from etl_assets.features.extractor import StreamExtractor
from etl_assets.features.feeds.archive import archive_files
from etl_assets.features.feeds.arrivals import unloaded
from etl_assets.features.feeds.earlier_files import EarlierFiles
from etl_assets.features.feeds.file_order import late_file_report
from etl_assets.features.feeds.loaded_files import has_unpublished_files
from etl_assets.features.feeds.new_files import Feed
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Content, Provenance
from etl_assets.pipeline.inputs import digest
from etl_assets.pipeline.rejects import Rejected
from etl_assets.pipeline.staging_writer import StagingWriter, source_request
from etl_assets.planning.decisions import Offer
from etl_assets.planning.validity import SHELF_LIFE
from etl_assets.project.model.sources import LATE_FILE, FileSource
from etl_assets.publish.mode_context import ModeContext
from etl_assets.sources.files import place_of, require_no_more
from etl_assets.stores import StoredFile
from etl_assets.stores.hashing import HashedFile


class FileExtractor(StreamExtractor):
    """Chooses a load's files, keeps their record where the table needs one, and archives them."""

    _feed: Feed | None = None
    _files: Sequence[StoredFile] = ()

    @property
    def _source(self) -> FileSource:
        return cast(FileSource, self.target.table.source)

    @contextmanager
    def plan(self, load: Load, record: Provenance | None, rejected: Rejected) -> Iterator[Offer]:
        target, run, source = self.target, self.target.run, self._source
        with (
            super().plan(load, record, rejected),
            place_of(run.project, source, run.date, run.stop) as place,
        ):
            if source.is_recorded:
                self._feed = Feed(target, place, load)
                self._feed.choose(source_request(target, load), rejected)
                self._files = self._feed.files
            elif target.table.skip_unchanged:
                self._files = list(map(HashedFile.of, place.fit_files()))
            elif run.verify:
                self._files = place.enough_files()
            else:
                self._files = place.fit_files()
            offer = self._offer(record)
            if feed := self._feed:
                offer = replace(offer, has_all_dates=feed.reads_each_once, lacks=feed.lacking())
                offer = replace(offer, shortfall=feed.correction)
            yield offer

    def preview(self, record: Provenance | None) -> Offer:
        run, table = self.target.run, self.target.table
        if not (record or self._source.only_new) or not self.target.current:
            return Offer()
        with place_of(run.project, self._source, run.date, run.stop) as place:
            listed = place.listed()
            self._files = list(map(HashedFile.of, unloaded(run.project, table, listed)))
            if self._source.only_new and self.target.record and self.target.record.last_rollback:
                held = self.target.ledger.files.held(self.target.name).files
                undone = EarlierFiles(self.target, place).undone(held, {f.name for f in listed})
                self._files += [each.file for each in undone]
            return self._offer(record)

    def _offer(self, record: Provenance | None) -> Offer:
        """Compare the files with a record. They are read only if their store cannot tell."""
        if self._source.only_new:
            return Offer(has_nothing_new=not self._files)
        if not (record and record.content):
            return Offer(is_as_recorded=False)
        is_sure = all(file.is_version_sure for file in self._files)
        is_untouched = is_sure and record.content.versions == self._versions()
        is_as_recorded = is_untouched or record.content.bytes == self._bytes()
        if is_as_recorded and record.load and self._files and self._files[0].headers:
            read = self.target.ledger.loads.get(record.load).extracted
            require_no_more(self._source, self._files[0], read)
        return Offer(is_as_recorded=is_as_recorded)

    def _versions(self) -> str:
        return digest([(file.name, file.version) for file in self._files])

    def _bytes(self) -> str:
        loads_time = any(c.meta == "modified" for c in self.target.table.meta_columns.values())
        files = cast(Sequence[HashedFile], self._files)
        return digest([(file.name, file.digest, loads_time and file.modified) for file in files])

    def fill(self, writer: StagingWriter, load: Load) -> None:
        deliveries = self._feed.deliveries if self._feed else ()
        dates = {each.file.name: each.run_date for each in deliveries if each.run_date}
        writer.request = replace(writer.request, files=self._files, run_dates=dates)
        writer.stream()
        if self._feed and not writer.rejected.hopeless:
            self._feed.record(writer.rows_by_file, writer.request)

    def after_outcome(self, writer: StagingWriter, load: Load) -> None:
        super().after_outcome(writer, load)
        if self._feed and LATE_FILE in self.target.table.built_in_checks():
            unread = () if writer.rejected.hopeless else self._feed.unread
            writer.request.reports[LATE_FILE] = late_file_report(self.target, load, unread)

    def noted(self, record: Provenance, writer: StagingWriter) -> Provenance:
        record = super().noted(record, writer)
        if not record.recipe:
            return record
        return msgspec.structs.replace(record, content=Content(self._versions(), self._bytes()))

    def for_mode(self, load: Load, context: ModeContext) -> ModeContext:
        target = self.target
        is_appended = self._source.only_new and target.table.write_mode.needs_new_rows
        if not (is_appended and target.ledger.facts.of(load.id).replaces_files):
            return context
        return replace(
            context, replaced_files=(ledger_name(target.engine.session, "files"), load.id)
        )

    def is_still_new(self, load: Load) -> bool:
        if not (self._source.only_new and self.target.current):
            return True
        return has_unpublished_files(self.target, load)

    def on_published(self) -> None:
        archive_files(self.target)

    def clean_up(self) -> None:
        if self._source.is_recorded:
            keep = max(self.target.run.project.retention.rejects, 2 * SHELF_LIFE)
            self.target.ledger.files.expire(self.target.name, keep)
