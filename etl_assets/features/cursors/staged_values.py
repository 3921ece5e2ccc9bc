"""Stops a load whose cursor has values by which later loads would miss rows."""

from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etl_assets import sources
from etl_assets.engines.catalog import StoredColumn
from etl_assets.errors import EtlError, counted, quoting
from etl_assets.features.cursors.position import greatest
from etl_assets.features.cursors.spelled_times import ISO
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.staging_writer import StagingWriter, source_request
from etl_assets.pipeline.target import Target
from etl_assets.project.model.table_source import TableSource

_MONTH = r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_OTHER_TIME = (
    r"^\W*(?:\d{1,2}[-./]\d{1,2}[-./]\d{2,4}|\d{4}[-./](?:\d[-./]\d{1,2}|\d\d[-./]\d))(?:$|[ T])"
    rf"|\d\W*{_MONTH}\W*\d|^(?:\w{{3,}},? )?{_MONTH}\.? \d|\d ?[AP]M$"
)
"""A day or a month before the year, a month in words, a part with no leading zero, or AM and PM."""


class StagedCursor:
    """The cursor's column in one load's staging table."""

    def __init__(self, target: Target, writer: StagingWriter, column: StoredColumn) -> None:
        self._target, self._writer, self._column = target, writer, column

    def greatest(self) -> Any:
        return greatest(self._target.engine, self._writer.staging, self._column)

    def require_nulls_reread(self, load: Load) -> None:
        """Stop if rows with no cursor came only because the source was asked for all rows."""
        target, name = self._target, self._column.name
        session, source = target.engine.session, target.table.source
        is_ours = source.has_files or isinstance(source, TableSource)
        if is_ours or self._writer.context.cursor is not None or self._column.required:
            return
        nulls = session.count(self._writer.staging, f"t.{session.quote(name)} is null")
        if not nulls or (later := self.greatest()) is None:
            return
        request = replace(source_request(target, load), warn=lambda text: None)
        request.context.binds = {**request.context.binds, "cursor": later}
        with closing(sources.read(request)) as chunks:
            if any(chunk.rows[name].null_count for chunk in chunks if len(chunk.rows)):
                return
        raise EtlError.value_free(
            f"its cursor, {name}, is NULL in {counted(nulls, 'row')}, which its source would never "
            f"give again. Add `or {name} is null` to the filter, or fill the column at the source."
        )

    def require_sortable(self, published: Any) -> None:
        """Stop at text that does not sort as the times or numbers that it spells."""
        session, name = self._target.engine.session, self._column.name
        if (self._column.type and not self._column.type.is_text) or not isinstance(
            self.greatest(), str
        ):
            return
        forms = _forms(pa.array([published] if isinstance(published, str) else [], pa.string()))
        query = f"select {session.quote(name)} from {session.table(self._writer.staging)}"
        with closing(session.read(query)) as batches:
            for batch in batches:
                forms = _forms(batch[0].cast(pa.string()).drop_null()) | forms
        odd = [forms["other"]] if "other" in forms else []
        for kind in ("time", "number"):
            alike = [text for form, text in forms.items() if form.startswith(kind)]
            odd = odd or (alike[:2] if len(alike) > 1 else [])
        if odd:
            cause = f"its cursor, {name}, is text that does not sort as what it spells"
            advice = "Convert it to a timestamp or a number in the source's query."
            quoted = " and ".join(f'"{text}"' for text in odd)
            raise EtlError(quoting(f"{cause}: {quoted}. {advice}", in_alert=f"{cause}. {advice}"))

    def require_lookback(self) -> None:
        """Stop a cursor of numbers that cannot wait for the source's open transactions."""
        target = self._target
        if target.table.lookback is None and isinstance(self.greatest(), int | float | Decimal):
            raise EtlError.value_free(
                "our user cannot see the open transactions of its source, so a row that commits "
                f"late could lie below its cursor, {self._column.name}. State `lookback`: as many "
                "numbers as may be taken while one transaction is open. On MariaDB and MySQL, the "
                "right PROCESS serves instead."
            )


def _forms(texts: pa.Array) -> dict[str, str]:
    """Give one text of each form. Two forms of times, or of numbers, do not sort together."""
    found = {}
    if len(others := texts.filter(pc.match_substring_regex(texts, _OTHER_TIME))):
        found["other"] = others[0].as_py()
    times = pc.extract_regex(texts, f"^(?:{ISO.pattern})$")
    spelling = pc.binary_join_element_wise(
        "time", pc.struct_field(times, "separator"), pc.struct_field(times, "zone"), "|"
    )
    lengths = pc.binary_join_element_wise("number", pc.utf8_length(texts).cast(pa.string()), " ")
    forms = pc.if_else(pc.utf8_is_digit(texts), lengths, spelling)
    for form in forms.unique().drop_null().to_pylist():
        if form != "time||":  # A bare date sorts with every spelling.
            found[form] = texts[pc.index(forms, form).as_py()].as_py()
    return found
