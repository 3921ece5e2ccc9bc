"""The check `cut_short`: signs that a file is not whole, although it can be read.

A file whose last line has no line break is suspect only if its sender usually writes one. Each load
notes how its files ended. Only a published load's notes count, so an approval teaches a new habit.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from etl_assets.errors import value_free
from etl_assets.project.model.formats import CUT_SHORT
from etl_assets.project.model.sources import FileSource
from etl_assets.sources import archives, folders
from etl_assets.sources.content import EmptyFile
from etl_assets.sources.request import Chunk, Report, Request
from etl_assets.stores import StoredFile

END_BYTES = 1 << 15
"""How much of a CSV file's end is looked at."""
_LEAST_ALIKE = 5
_NOTE = "endings"
_MOST_NOTED = 200
_ANY_FILE = "*"
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NUMBERING = re.compile(r"[0-9a-f]{8,}|\d+")

_NO_BYTES = "has no bytes"
_NO_END = "has no final line break, and other files of this table had one"
_SHORT = "ends in a line that is short and has no line break"


class CutShortCheck:
    """Collects how the files of one load end, and reports on that."""

    def __init__(self, request: Request) -> None:
        self._request = request
        earlier = request.earlier.get(_NOTE, {})
        self._habits: Mapping[str, bool] = earlier.get("line_break", {})
        """Whether there was a final line break: by a file's name, its series, and for any file."""
        self._excused: list[list[str]] = earlier.get("excused", [])
        """The name and fault of each file that was published although it looked cut."""
        self._ends: dict[str, bool] = {}
        self._faults: dict[str, str] = {}

    def see_end(self, name: str, has_line_break: bool) -> None:
        self._ends[name] = has_line_break

    def see_csv_end(self, name: str, end: bytes, delimiter: str) -> None:
        """Note how a CSV file ends, and whether its last field falls short of all before it."""
        self.see_end(name, end.endswith((b"\n", b"\r")))
        if self._ends[name] or getattr(self._request.table.source, "skip_footer", None):
            return
        lines = end[-END_BYTES:].splitlines()[1:]
        fields = [line.rpartition(delimiter.encode())[2] for line in lines]
        if len(fields) > _LEAST_ALIKE and _falls_short(fields[-1], fields[:-1]):
            self.see_short_line(name, is_sure=False)

    def see_short_line(self, name: str, is_sure: bool) -> None:
        """Note a short last line with no end. Where lines vary in length, that is not `is_sure`."""
        if is_sure or self._habit(name) is None:
            self._faults[name] = _SHORT

    @contextmanager
    def reading(self, file: StoredFile) -> Iterator[None]:
        """Take a file of no bytes for one with no rows, and fail the check for it."""
        try:
            with folders.naming_strays(cast(FileSource, self._request.table.source), file):
                yield
        except EmptyFile:
            if getattr(self._request.table.source, "trailer", None):
                raise
            self._faults[file.name] = _NO_BYTES

    def watching(self, read: archives.Reader) -> archives.Reader:
        """Extend a format's reader to the members of archives, and to files of no bytes."""

        def read_unless_empty(request: Request, file: StoredFile) -> Iterator[Chunk]:
            with self.reading(file):
                yield from read(request, file)

        return archives.by_member(read_unless_empty)

    def report(self) -> None:
        """Give the check's verdict, and leave the notes for the next load."""
        seen = {name: [_excused_as(name, fault), fault] for name, fault in self._faults.items()}
        excused = set(map(tuple, self._excused))
        faults = dict.fromkeys(self._without_end(), _NO_END)
        faults |= {name: pair[1] for name, pair in seen.items() if tuple(pair) not in excused}
        self._request.reports[CUT_SHORT] = self._verdict(faults)
        notes: dict[str, Any] = {"line_break": self._new_habits(), "excused": list(seen.values())}
        self._request.notes[_NOTE] = notes

    def _habit(self, name: str) -> bool | None:
        keys = (name, _series(name), _ANY_FILE)
        return next((self._habits[key] for key in keys if key in self._habits), None)

    def _without_end(self) -> Iterator[str]:
        """Yield the files that lack an expected line break. In a first load, the others decide."""
        count = sum(self._ends.values())
        is_expected = count > max(1, len(self._ends) - count)
        for name, has_line_break in self._ends.items():
            if has_line_break:
                is_expected = True
            elif self._habit(name) or (not self._habits and is_expected):
                yield name

    def _new_habits(self) -> dict[str, bool]:
        """Note how each series ends: without a line break if its last or a new file has none."""
        if not self._ends:
            return dict(self._habits)
        series: dict[str, bool] = {}
        lacking = set[str]()
        for name, has_line_break in self._ends.items():
            keys = (_ANY_FILE, _series(name))
            series |= dict.fromkeys(keys, has_line_break)
            if not has_line_break and self._habits.get(name, True):
                lacking.update(keys)
        series |= dict.fromkeys(lacking, False)
        names = self._ends if len(set(self._ends.values())) > 1 else {}
        habits = series | names
        for key, had in self._habits.items():
            if key.endswith("*") and key not in series:  # This load had no file of that series.
                habits[key] = had
        # Those without a line break come first, since to forget one would hold a good load.
        kept = sorted(habits, key=lambda key: (key != _ANY_FILE, habits[key]))
        count = max(_MOST_NOTED, sum(not had for had in names.values()) + len(lacking))
        return {key: habits[key] for key in kept[:count]}

    def _verdict(self, faults: Mapping[str, str]) -> Report:
        if not faults:
            return Report(True, value_free("no file looks cut short."))
        name, fault = next(iter(faults.items()))
        finding = f"{name} {fault}. It may be cut short"
        finding += f", and so may {len(faults) - 1:,} more." if len(faults) > 1 else "."
        if "trailer" in type(self._request.table.source).model_fields:
            finding += " A `trailer` would tell for sure."
        rows = [{"file": name, "fault": fault} for name, fault in faults.items()]
        return Report(False, value_free(finding), None, rows[:100])


def _falls_short(last: bytes, others: list[bytes]) -> bool:
    """Tell whether a field lacks the length, or the decimal places, that all the others have."""

    def places(field: bytes) -> int:
        found = re.search(rb"[.,](\d+)$", field)
        return len(found[1]) if found else 0

    sizes = ((size(last), set(map(size, others))) for size in (len, places))
    return any(len(usual) == 1 and own < min(usual) for own, usual in sizes)


def _series(name: str) -> str:
    """Return what the files of one sender have in common: a name without dates and numbers."""
    return f"{_NUMBERING.sub('#', _UUID.sub('#', name))}*"


def _excused_as(name: str, fault: str) -> str:
    """Return what an approval covers. An empty file may have lost every row, so it covers only
    that file, under whichever random id Spark gives it next."""
    return _UUID.sub("*", name) if fault == _NO_BYTES else _series(name)
