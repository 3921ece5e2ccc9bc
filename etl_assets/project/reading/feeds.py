"""The mistakes that a project can make with stores, `only_new`, `archive` and `meta`."""

from collections.abc import Iterator

from etl_assets.errors import suggestion, with_article
from etl_assets.project.model.columns import FILE_META
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.model.stores import require_known_scheme, scheme_of
from etl_assets.project.model.tasks import ExportTask
from etl_assets.project.values import Mistake, Place

_WEB = ("http", "https")


def mistakes(project: ProjectSpec) -> Iterator[Mistake]:
    readers: dict[tuple[str | None, str], list[str]] = {}
    feeds = [(t, t.source) for t in project.tables.values() if isinstance(t.source, FileSource)]
    for table, source in feeds:
        readers.setdefault((source.store, source.path), []).append(table.name)
    for table in project.tables.values():
        yield from _of_meta(table, project.place_of(table))
    for table, source in feeds:
        at = (*project.place_of(table), "source")
        yield from _of_place(project, source.store, source.path, at)
        yield from _of_pages(project, source, at)
        yield from _of_feed(table, source, _scheme(project, source.store, source.path), at)
        if source.archive and (others := set(readers[source.store, source.path]) - {table.name}):
            cause = f"{min(others)} reads the same files, and would miss those that are moved."
            yield Mistake(cause, *at, "archive")
    for task in project.tasks.values():
        if isinstance(task, ExportTask):
            export, at = task.export, (*project.place_of(task), "export")
            yield from _of_place(project, export.store, export.to, at)
            if _scheme(project, export.store, export.to) in _WEB:
                yield Mistake("nothing can be written to an HTTP store.", *at)
    for name, job in project.jobs.items():
        if job.on_files and not feeds:
            yield Mistake("no table reads files.", "jobs", name, "on_files")
        if job.on_files and job.verify:
            yield Mistake("a job that verifies loads no file.", "jobs", name, "on_files")


def _scheme(project: ProjectSpec, store: str | None, path: str) -> str | None:
    return scheme_of(project.stores[store].url if store and store in project.stores else path)


def _of_place(project: ProjectSpec, store: str | None, path: str, at: Place) -> Iterator[Mistake]:
    if store and store not in project.stores:
        yield Mistake(f'no store "{store}". {suggestion(store, project.stores)}', *at, "store")
    if store and scheme_of(path):
        yield Mistake("with a store, the path starts from its URL and is not one.", *at, "store")
    try:
        require_known_scheme(path)
    except Mistake as unknown:
        yield Mistake(str(unknown), *at)


def _of_pages(project: ProjectSpec, source: FileSource, at: Place) -> Iterator[Mistake]:
    store = project.stores.get(source.store or "")
    url = store.url if store else source.path
    may_be_web = scheme_of(url) in _WEB or url.startswith("${")
    if getattr(source, "next", None) is not None and not may_be_web:
        yield Mistake("only an answer over HTTP has pages. Remove next.", *at, "next")


def _of_feed(table: Table, source: FileSource, scheme: str | None, at: Place) -> Iterator[Mistake]:
    if scheme in _WEB and "*" in source.path.partition("?")[0]:
        yield Mistake("HTTP cannot list files, so it has no globs. Name one file.", *at)
    if source.archive and scheme in _WEB:
        yield Mistake("files cannot be moved over HTTP.", *at, "archive")
    elif source.archive and (scheme_of(source.path) or scheme_of(source.archive)):
        cause = "archive is a folder of the files' own store. Declare that under `stores`."
        yield Mistake(cause, *at, "archive")
    if source.only_new and table.write_mode.replaces:
        cause = "new files would replace all earlier rows. Say mode: append, merge or history."
        yield Mistake(cause, *at, "only_new")
    if source.only_new and table.cursor:
        cause = "only_new and cursor both say what is new. Remove cursor; `latest` ranks rows."
        yield Mistake(cause, *at, "only_new")
    if source.bad_files == "set_aside" and not source.only_new:
        cause = "set_aside needs only_new: true, by which a mended file is loaded later."
        yield Mistake(cause, *at, "bad_files")


def _of_meta(table: Table, at: Place) -> Iterator[Mistake]:
    section = "columns" if table.columns else "types"
    kind = with_article(table.source.kind)
    has_members = bool(getattr(table.source, "members", None))
    sheetless = () if has_members else ("csv", "parquet", "json", "fixed")
    for name, spec in table.meta_columns.items():
        if spec.meta in FILE_META and not isinstance(table.source, FileSource):
            yield Mistake(f"{kind} source has no {spec.meta}.", *at, section, name)
        elif spec.meta == "sheet" and table.source.kind in sheetless:
            yield Mistake(f"{kind} file has no sheet.", *at, section, name)
    if table.columns and len(table.meta_columns) == len(table.columns):
        yield Mistake("every column is `meta`, so nothing would be read.", *at, section)
