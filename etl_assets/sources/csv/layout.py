"""Finds a file's dialect and header in its first rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from etl_assets.errors import SourceError
from etl_assets.project.model.formats import CsvSource
from etl_assets.sources import header, limits
from etl_assets.sources.content import require_no_utf16
from etl_assets.sources.csv import blocks, cutting
from etl_assets.sources.csv.dialect import Dialect
from etl_assets.sources.cuts import END_BYTES

DELIMITERS = ",;\t|"
_QUOTED_BY_CUSTOM = ",; "
"""Files with any other delimiter are often written with no regard for quotes."""


@dataclass(frozen=True)
class Layout:
    """How a file's rows are split, and where they begin."""

    dialect: Dialect
    width: int
    positions: list[int | None]
    """The position of each wanted column among a row's fields, or None if it is absent."""
    header_line: int = 0
    unnamed: int = 0
    """How many fields at the header's end are empty, and not asked for."""
    names: header.Row = ()

    @property
    def widths(self) -> range:
        """The numbers of fields allowed, given that rows or the header may end in a delimiter."""
        return range(self.width - self.unnamed, self.width + 2)

    @property
    def unheaded(self) -> list[int]:
        """The field after the last heading, if the header ends in a delimiter.

        A value there may have been pushed on by a delimiter within another value.
        """
        return [self.width - self.unnamed] if self.unnamed else []


class FirstRows:
    """The first rows of a file, as each dialect would split them."""

    def __init__(self, pieces: Iterator[bytes], name: str, source: CsvSource) -> None:
        taken = [next(pieces, b""), *filter(None, [next(pieces, None)])]
        self.name = name
        self.pieces = self._watched(chain(taken, pieces))
        """The whole text, including what has been looked at here."""
        self.end = b""
        """The last bytes of the pieces taken so far."""
        self.trusts_quotes = bool(source.quote)
        self._data, self._is_all = taken[0], len(taken) == 1
        require_no_utf16(self._data, name)
        delimiters = source.delimiter or DELIMITERS
        own = (source.quote, source.escape)
        self.dialects = [Dialect.of(source, each) for each in delimiters if each not in own]
        self._blocks: dict[Dialect, blocks.Block] = {}

    def _watched(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        for piece in filter(None, pieces):
            self.end = (self.end + piece[-END_BYTES:])[-END_BYTES:]
            yield piece

    def _first_rows(self, dialect: Dialect) -> blocks.Block:
        if dialect in self._blocks:
            return self._blocks[dialect]
        for size in (1 << 16, len(self._data)):
            is_last = self._is_all and size >= len(self._data)
            block, _ = blocks.scan(self._data[:size], dialect, 1, is_last)
            self._blocks[dialect] = block[: header.TOP_ROWS]
            if len(block) >= header.TOP_ROWS or is_last:
                break
        return self._blocks[dialect]

    def spacings(self, dialect: Dialect) -> list[Dialect]:
        """List the dialect, and before it its spaced form if the text may be in that."""
        gap = f"{dialect.delimiter} ".encode()
        may_be_spaced = dialect.delimiter != " " and self._data.find(gap, 0, 1 << 16) >= 0
        return [replace(dialect, is_spaced=True), dialect] if may_be_spaced else [dialect]

    def rows(self, dialect: Dialect) -> Iterator[list[str]]:
        """Yield the first rows' fields. A spaced dialect gives none where a space is lacking."""
        block = self._first_rows(dialect)
        for row in range(len(block)):
            fields = block.fields(row) if not dialect.is_spaced or block.is_spaced(row) else []
            limits.check_columns(len(fields), self.name)
            yield fields

    def line_of(self, dialect: Dialect, row: int) -> int:
        return int(self._first_rows(dialect).lines[row])

    def require_sound(self) -> None:
        """Raise for a fault that would hide the header."""
        likeliest = max(self.dialects, key=lambda d: self._data[:4096].count(d.delimiter.encode()))
        next(cutting.cut(self.pieces, likeliest, self.name), None)


def by_header(top: FirstRows, wanted: Sequence[header.WantedColumn]) -> Layout:
    found: dict[Dialect, header.Header] = {}
    depth = header.TOP_ROWS
    for plain in top.dialects:
        best = None
        for dialect in top.spacings(plain):
            match = header.locate(islice(top.rows(dialect), depth), wanted, top.name)
            if match and (not best or (-match.named, match.row) < (-best[1].named, best[1].row)):
                best = dialect, match
                if match.named == len(wanted):  # Only a row that is no further down can win.
                    depth = match.row + 1
        if best:
            found[best[0]] = best[1]
    if not found:
        top.require_sound()
        every = (dialect for plain in top.dialects for dialect in top.spacings(plain))
        raise header.missing(chain(*map(top.rows, every)), wanted, top.name)
    dialect = min(found, key=lambda each: found[each].rank)
    names, positions = found[dialect].names, found[dialect].positions
    used = max(at for at, name in enumerate(names) if at in positions or (name or "").strip())
    line = top.line_of(dialect, found[dialect].row)
    return Layout(dialect, len(names), positions, line, len(names) - used - 1, names)


def by_position(top: FirstRows, wanted: Sequence[header.WantedColumn]) -> Layout:
    """Lay out a file with no header, by the delimiter that most often fits the columns."""
    places = [at if each.position is None else each.position for at, each in enumerate(wanted)]
    least = 1 + max((at for at, w in zip(places, wanted, strict=True) if not w.may_lack), default=0)
    most = len(wanted) if all(each.position is None for each in wanted) else limits.MAX_COLUMNS
    fits = Counter[tuple[Dialect, int]]()
    if most > 1:
        for dialect in top.dialects:
            for row in filter(any, top.rows(dialect)):
                width = most if len(row) == most + 1 and not row[-1].strip() else len(row)
                fits[dialect, width] += least <= width <= most
    split = +Counter({fit: count for fit, count in fits.items() if fit[1] > 1})
    best = [fit for fit, count in split.items() if count == max(split.values())]
    dialect, width = max(best, key=lambda fit: fit[1], default=(top.dialects[0], least))
    if rivals := [other.delimiter for other, _ in best if other != dialect]:
        raise SourceError.value_free(
            f"{top.name} has no header, and both {dialect.delimiter!r} and {rivals[0]!r} "
            f"split its rows into {width} fields. State the `delimiter` in the source."
        )
    spaced = top.spacings(dialect)[0]
    rows = zip(top.rows(spaced), top.rows(dialect), strict=False)
    is_spaced = width > 1 and all(own or len(plain) < 2 for own, plain in rows)
    positions = [at if at < width else None for at in places]
    return Layout(spaced if is_spaced else dialect, width, positions)


def body(top: FirstRows, layout: Layout, figures: Sequence[int] = ()) -> Iterator[blocks.Block]:
    """Yield the rows below the header. The fields at `figures` hold numbers, dates or times."""
    is_custom = layout.dialect.delimiter in _QUOTED_BY_CUSTOM

    def checked(block: blocks.Block) -> blocks.Block:
        if not top.trusts_quotes and not is_custom:
            cutting.require_no_swallowed_rows(block, layout.widths, top.name)
        elif not top.trusts_quotes:
            cutting.require_no_swallowed_figures(block, layout.widths, figures, top.name)
        return block[block.lines > layout.header_line]

    return filter(len, map(checked, cutting.cut(top.pieces, layout.dialect, top.name)))
