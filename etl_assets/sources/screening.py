"""Applies a table's masks and erasures to all that its source gives, before anything sees it.

A bad row's fields may have shifted, and an error may quote any row. So a reject of such a table is
worded anew, and an error says only what an alert may.
"""

import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.engines import arrow
from etl_assets.errors import EtlError, for_alert, legible, logger, value_free, with_article
from etl_assets.ledger.erasures import Erased
from etl_assets.ledger.findings import Reject
from etl_assets.project.masking import conflict, key_sign, mask_key, masks_of
from etl_assets.project.model.masks import Action
from etl_assets.project.types import Column, ColumnType
from etl_assets.secrets import redact
from etl_assets.sources.erased_forms import as_erased, is_disguised
from etl_assets.sources.hashes import has_hashes, hashed
from etl_assets.sources.request import Chunk, Request
from etl_assets.sources.split_rejects import NO_VALUE
from etl_assets.sources.typed import as_text

_HIDDEN = "(left out, since it may hold personal data)"


def is_screened(request: Request) -> bool:
    return bool(request.erased or masks_of(request.project, request.table))


@contextmanager
def without_values(request: Request) -> Iterator[None]:
    """Take all that may be a row's value out of the errors and reports of reading a source."""
    if not is_screened(request):
        yield
        return
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        said = str(error)
        if for_alert(said, "") == said:
            raise
        if os.environ.get("ETL_ASSETS_DEBUG"):
            logger.info("Left out of the run's report: %s", redact(said))
        safe = for_alert(said, f"its source failed with {with_article(type(error).__name__)}.")
        safe += " The rest may quote personal data. To see it, run with ETL_ASSETS_DEBUG=1."
        if not isinstance(error, EtlError):
            raise EtlError.value_free(safe) from None
        error.args = (value_free(safe),)
        raise error from None
    for name, report in request.reports.items():
        if (safe := for_alert(report.finding)) != report.finding:
            request.reports[name] = report._replace(finding=value_free(safe), rows=())


def _type_in(rows: pa.RecordBatch, column: str) -> ColumnType:
    return arrow.type_of(rows.schema.field(column)) or ColumnType("text")


class Screen:
    """The masks and erasures of one reading of a source."""

    def __init__(self, request: Request) -> None:
        self._request, self._masks = request, masks_of(request.project, request.table)
        self._actions: dict[str, Action] | None = None
        self._key = b""

    def applied_to(self, chunk: Chunk) -> Chunk:
        if self._actions is None:
            self._actions = self._choose(chunk.rows.schema.names)
        rows, is_erased = self._screened(chunk.rows)
        rejects = list(self._rejects(chunk))
        suppressed = int(is_erased.sum()) + len(chunk.rejects) - len(rejects)
        emptied = chunk.emptied and self.applied_to(chunk.emptied)
        if is_erased.any():
            emptied = self._with_groups(emptied, chunk, rows, is_erased)
            rows, chunk = rows.filter(~is_erased), replace(chunk, lines=chunk.lines[~is_erased])
        return replace(
            chunk,
            rows=rows,
            rejects=rejects,
            suppressed=suppressed,
            emptied=emptied,
            unfit=None,
            undecided=(),
        )

    def _with_groups(
        self, emptied: Chunk | None, chunk: Chunk, masked: pa.RecordBatch, is_erased: np.ndarray
    ) -> Chunk | None:
        """Add the groups that erased rows deliver, unless the group itself is what was erased."""
        if not (telling := self._request.table.delivery_columns):
            return emptied
        kept = is_erased & ~self._erased(chunk.rows.select(telling), masked)
        groups = [masked.select(telling).filter(kept)]
        if emptied:
            groups.append(emptied.rows.select(telling))
        rows = pa.concat_batches([each.cast(groups[-1].schema) for each in groups])
        return Chunk(rows, chunk.origin, np.zeros(len(rows), int))

    def _choose(self, names: list[str]) -> dict[str, Action]:
        request = self._request
        actions = self._masks.among(names)
        if why := conflict(request.table, actions):
            raise EtlError.value_free(why)
        if all(actions.get(name) == "drop" for name in names):
            raise EtlError.value_free("its mask would drop every column. Exempt one with `keep`.")
        if "hash" in actions.values():
            self._key = mask_key(request.project)
        request.masked.update(actions)
        return actions

    def _screened(self, rows: pa.RecordBatch) -> tuple[pa.RecordBatch, np.ndarray]:
        """Mask the rows, and mark those that were erased, by their value or by its hash."""
        masked = rows
        for name, action in (self._actions or {}).items():
            if (place := masked.schema.get_field_index(name)) < 0:
                continue
            field, values = masked.schema.field(place), masked.column(place)
            if action == "drop":
                masked = masked.remove_column(place)
            elif action == "blank":
                nothing = pa.nulls(len(values), field.type)
                masked = masked.set_column(place, field.with_nullable(True), nothing)
            else:
                text = arrow.field_of(Column(name, ColumnType("text"), not field.nullable))
                hashes = hashed(values, self._key, keeps_hashes=self._request.reads_own_tables)
                masked = masked.set_column(place, text, hashes)
        return masked, self._erased(rows, masked)

    def _erased(self, rows: pa.RecordBatch, masked: pa.RecordBatch) -> np.ndarray:
        found = np.zeros(len(rows), bool)
        for each in self._request.erased:
            if each.column not in rows.schema.names:
                continue
            forms = [rows[each.column]]
            if (former := as_erased(each.kind, _type_in(rows, each.column), forms[0])) is not None:
                forms.append(former)
            if (self._actions or {}).get(each.column) == "hash":
                forms.append(masked[each.column])
            for values in forms:
                is_erased = pc.is_in(hashed(values, each.key), pa.array(each.digests, pa.string()))
                found |= is_erased.to_numpy(zero_copy_only=False)
        return found

    def require_erasable(self, chunk: Chunk) -> Chunk:
        """Pass a chunk on, unless it lacks or disguises a column by which rows were erased."""
        name = self._request.table.name
        for each in self._request.erased if len(chunk.rows) else ():
            if each.column not in chunk.rows.schema.names:
                raise EtlError.value_free(
                    f"rows were erased from it by {each.column}, which it no longer reads, so they "
                    f"could come back. Read that column, with mask: {{{each.column}: drop}} if you "
                    f"like. Or let them: etl-assets erase {name} --lift {each.column} --reason TEXT"
                )
            type = chunk.rows[each.column].type
            if pa.types.is_decimal(type) and type.scale:
                raise EtlError.value_free(
                    f"rows were erased from it by {each.column}, which now has decimal places, so "
                    "they could come back. Give it its earlier type. Or let them: "
                    f"etl-assets erase {name} --lift {each.column} --reason TEXT"
                )
            if is_disguised(each.kind, _type_in(chunk.rows, each.column), chunk.rows[each.column]):
                raise EtlError.value_free(
                    f"rows were erased from it by {each.column}, which now has another type, so "
                    "they could come back. Give it its earlier type. Or lift those erasures, and "
                    f"repeat them: etl-assets erase {name} --lift {each.column} --reason TEXT"
                )
            if self._lacks_hashes(each) and has_hashes(chunk.rows[each.column]):
                raise EtlError.value_free(
                    f"rows were erased from it by {each.column}, which it now reads hashed by a "
                    "new mask_key, so they could come back. Repeat those erasures. Or let them: "
                    f"etl-assets erase {name} --lift {each.column} --reason TEXT"
                )
        return chunk

    def _lacks_hashes(self, erased: Erased) -> bool:
        """Whether another table could pass on one of these values under an unknown hash."""
        request = self._request
        if erased.hashed_by or not (request.reads_own_tables and request.project.mask_key):
            return False
        wanted = (erased.column, key_sign(request.project))
        known = (each for each in request.erased if (each.column, each.hashed_by) == wanted)
        return sum(len(each.digests) for each in known) < len(erased.digests)

    def _rejects(self, chunk: Chunk) -> Iterator[Reject]:
        """Word each reject anew, and leave out those of erased rows."""
        if not chunk.rejects:
            return
        is_personal = bool(self._actions or self._request.erased)
        by_line = self._unfit_rows(chunk, is_personal)
        types = {c.name: c.type for c in arrow.columns_of(chunk.rows.schema)}
        for reject in chunk.rejects:
            own = by_line[reject.line] if reject.column else None
            is_erased, text = own.popleft() if own else (False, "")
            reason = reject.reason
            if not reject.column and '"' in reason:
                reason = "the row cannot be read"
            elif reject.column and is_personal and reason != NO_VALUE:
                reason = f"its value does not fit the type {types.get(reject.column, 'declared')}"
            if not is_erased:
                yield reject._replace(reason=reason, text=text or _HIDDEN)

    def _unfit_rows(self, chunk: Chunk, only_key: bool) -> dict[int, deque[tuple[bool, str]]]:
        """Tell for each bad row whether it was erased, and spell those of its values that fit."""
        by_line: dict[int, deque[tuple[bool, str]]] = defaultdict(deque)
        if not chunk.unfit:
            return by_line
        rows, is_erased = self._screened(chunk.unfit.rows)
        names = [n for n in rows.schema.names if not only_key or n in self._request.table.key]
        shown = {name: as_text.shown(rows[name]) for name in names}
        for row, line in enumerate(chunk.unfit.lines.tolist()):
            cells = (f"{name}={legible(texts[row])}" for name, texts in shown.items() if texts[row])
            by_line[line].append((bool(is_erased[row]), ", ".join(cells)))
        return by_line
