"""Proposes the table that loads a file, having read all of it."""

from importlib import import_module
from pathlib import Path, PurePosixPath

from etl_assets.errors import ProjectError, SourceError
from etl_assets.project.model.formats import CsvSource
from etl_assets.project.model.stores import scheme_of
from etl_assets.project.reading.reader import read_project
from etl_assets.sources import archives, content, header, partitions
from etl_assets.sources.inspect.proposal import Proposal
from etl_assets.stores import StoredFile
from etl_assets.stores.disk import DiskFile
from etl_assets.stores.locations import located, unnamed

# Named, not imported, as the readers are. Any other file is taken for CSV.
_SURVEYS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".fwf", ".prn"], "fixed"),
}
_MAY_BE_FIXED = (".txt", ".dat")


def propose_at(path: str, project: Path, encoding: str, store: str | None) -> Proposal:
    """Propose a table for a path, or a glob's last file. `project` is a file or a folder."""
    folder = project.parent if project.is_file() else project
    if not (store or scheme_of(path)):
        if not Path(path).exists():
            raise ProjectError(f"The file {path} does not exist.")
        return propose(Path(path).absolute(), folder, encoding)
    place = located(read_project(project), store, path) if store else unnamed(folder, path)
    with place as (holder, inner):
        if not (found := holder.list(inner)):
            raise ProjectError(f"The file {inner} does not exist{holder.where(inner)}.")
        proposal = _propose_for(found[-1], encoding)
    if store:
        proposal.set("source", "store", to=store)
    return proposal


def propose(file: Path, folder: Path, encoding: str = "utf-8") -> Proposal:
    """Propose a table for a file on disk, with its path relative to the project's `folder`."""
    return _propose_for(DiskFile.at(file, folder), encoding)


def _propose_for(source: StoredFile, encoding: str) -> Proposal:
    try:
        encoding = CsvSource(csv=source.name, encoding=encoding).encoding
    except ValueError:
        raise SourceError(f'"{encoding}" is not an encoding such as utf-8 or cp1252.') from None
    if source.suffix != ".zip":
        return _surveyed(source, source, encoding)
    with archives.members(source) as found:
        if not found:
            raise SourceError(f"{source.name} holds no file.")
        suffix = max(found, key=lambda each: each.entry.file_size).suffix
        first, *others = (each for each in found if each.suffix == suffix)
        proposal = _surveyed(source, first, encoding)
    if len(found) > 1 or "excel" in proposal.table["source"]:
        doubt = f"Only {first.path} was looked at, of the {len(others) + 1:,} that match."
        proposal.set("source", "members", to=f"*{suffix}", doubt=doubt if others else "")
    return proposal


def _surveyed(source: StoredFile, file: StoredFile, encoding: str) -> Proposal:
    """Survey `file`, which is the source or one of its members."""
    kind = _kind(file, encoding, is_member=file is not source)
    proposal = Proposal.of(kind, source)
    if encoding != "utf-8" and kind not in ("excel", "parquet"):
        proposal.set("source", "encoding", to=encoding)
    try:
        import_module(f"{__name__}.{kind}").survey(file, proposal, encoding)
    except content.Undecodable as error:
        advice = "Give the file's encoding, as in --encoding cp1252 or --encoding utf-16."
        raise SourceError(f"{error.finding} {advice}") from None
    if kind == "fixed":
        return proposal
    known = set(map(header.loose, proposal.table["columns"]))
    for key in partitions.of(source):
        if header.loose(key) not in known:
            doubt = "From the name of a folder above the file, which cannot show its type."
            proposal.add_column(key, {"type": "text"}, [doubt])
    return proposal


def _kind(file: StoredFile, encoding: str, is_member: bool) -> str:
    is_packed = file.suffix in archives.SUFFIXES
    suffix = file.suffix
    if is_packed:
        suffix = PurePosixPath(PurePosixPath(file.name).stem).suffix.lower()
    if suffix in _MAY_BE_FIXED and import_module(f"{__name__}.fixed").is_lined_up(file, encoding):
        return "fixed"
    kind = _SURVEYS.get(suffix, "csv")
    # No reader unpacks these. That of CSV says what the file is.
    if (kind == "parquet" and is_member) or (kind in ("excel", "parquet") and is_packed):
        return "csv"
    return kind
