"""CSV files: bytes, blocks of rows, columns of text, typed values."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

import pyarrow as pa

from etl_assets.ledger.findings import Reject
from etl_assets.project.model.formats import CsvSource
from etl_assets.sources import (
    content,
    files,
    footers,
    header,
    partitions,
    repeated_header,
    split_rejects,
    trailer,
    unpivot,
)
from etl_assets.sources.csv import blocks, fields, layout
from etl_assets.sources.csv.bundles import Bundles
from etl_assets.sources.cuts import CutShortCheck
from etl_assets.sources.new_headings import NewHeadings
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.text import Converter, Spelling, buffers, converters
from etl_assets.sources.text.parser import Currencies
from etl_assets.sources.trailer import Trailer
from etl_assets.stores import StoredFile


@dataclass(frozen=True)
class _LoadState:
    """What a load has learned of its files so far."""

    cuts: CutShortCheck
    headings: NewHeadings
    currencies: Currencies
    trailers: list[Trailer] = field(default_factory=list)


def read(request: Request) -> Iterator[Chunk]:
    seen = _LoadState(CutShortCheck(request), NewHeadings(request), {})
    alone = seen.cuts.watching(partial(_read_file, seen=seen))

    def together(bundle: StoredFile) -> list[Chunk] | None:
        """Read a bundle. Give None at a new currency, which must be noted with its own file."""
        quiet = replace(request, warn=lambda text: None)
        trial = _LoadState(CutShortCheck(quiet), NewHeadings(quiet), deepcopy(seen.currencies))
        chunks = list(_read_file(request, bundle, trial, is_bundle=True))
        found = trial.currencies.items()
        return None if any(own != seen.currencies.get(n, {}) for n, own in found) else chunks

    bundles = Bundles(request, alone, together, seen.cuts, seen.headings)
    yield from files.read_each(request, bundles.read)
    seen.headings.note()
    if cast(CsvSource, request.table.source).trailer:
        request.reports["trailer"] = trailer.report(seen.trailers)
    else:
        seen.cuts.report()


def _read_file(
    request: Request, file: StoredFile, seen: _LoadState, is_bundle: bool = False
) -> Iterator[Chunk]:
    source = cast(CsvSource, request.table.source)
    wanted = partitions.offered(header.asked(unpivot.kept(request.table, source.unpivot)), file)
    takes_any_text = not source.header and len(wanted) == 1
    with content.opened(file, "utf-8" if is_bundle else source.encoding, takes_any_text) as pieces:
        top = layout.FirstRows(pieces, file.name, source)
        found = _layout(top, request, source, wanted)
        spelling = Spelling.of(source, found.dialect.delimiter == ",", seen.currencies)
        columns, rows = converters(request, replace(spelling, is_bundle=is_bundle)), 0
        body = layout.body(top, found, _figures(request, found))
        if source.trailer:
            seen.trailers.append(Trailer(source.trailer, file.name))
            is_trailer = partial(blocks.see_trailer, trailer=seen.trailers[-1], width=found.width)
            body = footers.without_trailer(body, is_trailer)
        if not source.unpivot:
            seen.headings.see_header(file.name, found.names, found.positions)
        spare = unpivot.spare(found.names, found.positions, file.name) if source.unpivot else []
        headings = [fields.unguarded((found.names[at] or "").strip()) for at in spare]
        unheaded = unpivot.unheaded(found.names, found.positions) if spare else found.unheaded
        positions = [*found.positions, *spare]
        splitter = fields.Splitter(found.width, found.widths, positions, unheaded)
        again = repeated_header.Headings()
        if not source.unpivot:
            again = repeated_header.headings_of(request.columns, found.names, found.positions)
        for split in splitter.split_all(footers.without_footer(body, source.skip_footer)):
            request.stop.check()
            rows += len(split.block) + len(split.misshapen)
            parts = _parts(request, split, found.positions, wanted, headings)
            unsplit = _misshapen(request, split, found.positions, file.name)
            typed = (_typed(columns, *part, unsplit, again, file.name) for part in parts)
            if source.unpivot:
                yield from typed
                continue
            whole = list(typed)
            del split  # No name holds a long row while the database takes it.
            yield whole.pop()
    files.finish_all(columns)
    seen.cuts.see_csv_end(file.name, top.end, found.dialect.delimiter)
    if source.trailer:
        seen.trailers[-1].rows = rows


def _figures(request: Request, found: layout.Layout) -> list[int]:
    """Return the positions of the fields that are declared to hold numbers, dates or times."""
    specs = unpivot.kept(request.table, cast(CsvSource, request.table.source).unpivot).values()
    return [
        position
        for position, spec in zip(found.positions, specs, strict=True)
        if position is not None and (spec.column_type.is_number or spec.column_type.is_temporal)
    ]


def _layout(
    top: layout.FirstRows,
    request: Request,
    source: CsvSource,
    wanted: Sequence[header.WantedColumn],
) -> layout.Layout:
    found = layout.by_header(top, wanted) if source.header else layout.by_position(top, wanted)
    type = request.columns[found.positions.index(0) if 0 in found.positions else 0].type
    is_lone_number = found.width == 1 and type.is_number and not type.is_integer
    if is_lone_number and not source.delimiter:  # It shows no delimiter: 12,50 is a number.
        return replace(found, dialect=replace(found.dialect, delimiter=";"))
    return found


def _parts(
    request: Request,
    split: fields.Fields,
    positions: Sequence[int | None],
    wanted: Sequence[header.WantedColumn],
    headings: Sequence[str],
) -> Iterator[tuple[blocks.Block, list[pa.Array]]]:
    """Yield rows, and the text of each declared column in them. Unpivoting repeats a row."""
    source, block, present = cast(CsvSource, request.table.source), split.block, iter(split.columns)
    texts: list[pa.Array] = [
        buffers.repeated(each.default, len(block)) if position is None else next(present)
        for position, each in zip(positions, wanted, strict=True)
    ]
    if not source.unpivot:
        yield block, texts
        return
    for rows, columns, values in unpivot.cells(texts, list(present), source.nulls):
        kept, names = [each.take(rows) for each in texts], buffers.texts_of(headings).take(columns)
        yield block[rows], unpivot.arranged(request.table, source.unpivot, kept, names, values)


def _misshapen(
    request: Request, split: fields.Fields, positions: Sequence[int | None], name: str
) -> Iterator[Reject]:
    names = unpivot.kept(request.table, cast(CsvSource, request.table.source).unpivot)
    declared = {at: each for at, each in zip(positions, names, strict=True) if at is not None}
    return (
        Reject(name, r.line, None if r.field is None else declared.get(r.field), r.reason, r.text)
        for r in split.misshapen
    )


def _typed(
    readers: Sequence[Converter],
    block: blocks.Block,
    texts: Sequence[pa.Array],
    unsplit: Iterator[Reject],
    headings: repeated_header.Headings,
    name: str,
) -> Chunk:
    """Convert a block's texts to a chunk. The block's first part takes the `unsplit` rejects."""
    converted = [
        reader.convert(own, lambda row: f"{name}:{block.lines[row]}")
        for reader, own in zip(readers, texts, strict=True)
    ]
    repeated_header.reject(converted, texts, headings)
    columns = [reader.column for reader in readers]
    chunk = split_rejects.split(
        columns, converted, name, block.lines, lambda bad: map(block.text, bad)
    )
    rejects = sorted([*chunk.rejects, *unsplit], key=lambda each: each.line)
    return footers.hinted(replace(chunk, rejects=rejects))
