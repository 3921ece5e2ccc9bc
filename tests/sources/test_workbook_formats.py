"""One sheet in .xlsx, .xls, .xlsb and .ods gives one table."""

import datetime as dt
import io
import struct
import zipfile
from decimal import Decimal
from xml.sax.saxutils import escape

import pytest
import xlwt

from etl_assets.errors import SourceError
from etl_assets.sources import limits
from etl_assets.sources.inspect import propose
from tests.sources.every_type import places, read, tuples
from tests.sources.workbooks import LINKS, archive, by_openpyxl

BROKEN = "#DIV/0!"
PAIR = {"id": "integer", "t": "text"}


def cells(rows):
    """The row, column and value of each filled one."""
    every = ((r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row))
    return [cell for cell in every if cell[2] is not None]


def xlsx(sheets, merged=None):
    def merge(book):
        top, bottom, left, right = (each + 1 for each in merged)
        book.worksheets[0].merge_cells(None, top, left, bottom, right)

    return by_openpyxl(merge if merged else None, **sheets)


def xls(sheets, merged=None):
    book, stamp = xlwt.Workbook(), xlwt.easyxf(num_format_str="dd/mm/yyyy hh:mm")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        if merged:
            sheet.merge(*merged)
        for row, column, value in cells(rows):
            if value == BROKEN:
                sheet.row(row).set_cell_error(column, value)
            else:
                sheet.write(row, column, value, *[stamp][: isinstance(value, dt.datetime)])
    book.save(content := io.BytesIO())
    return content.getvalue()


def record(type, data=b""):
    def varying(number):
        return (
            bytes([number & 127 | 128]) + varying(number >> 7) if number > 127 else bytes([number])
        )

    return varying(type) + varying(len(data)) + data


def wide(text):
    data = text.encode("utf-16-le")
    return struct.pack("<I", len(data) // 2) + data


def links(*targets):
    each = (
        f'<Relationship Id="r{n}" Type="{LINKS}/{kind}" Target="{to}"/>'
        for n, (kind, to) in enumerate(targets)
    )
    return f"<Relationships>{''.join(each)}</Relationships>"


def xlsb(sheets, merged=None):
    strings, parts = [], {}

    def cell(column, value):
        place = struct.pack("<II", column, isinstance(value, dt.datetime))
        match value:
            case "#DIV/0!":
                return record(11, place + b"\x07" + bytes(10))
            case str():
                strings.append(record(19, b"\0" + wide(value)))
                return record(7, place + struct.pack("<I", len(strings) - 1))
            case bool():
                return record(4, place + bytes([value]))
            case int():
                return record(2, place + struct.pack("<i", value * 100 << 2 | 3))
            case dt.datetime():
                value = (value - dt.datetime(1904, 1, 1)) / dt.timedelta(1)
        return record(5, place + struct.pack("<d", value))

    outline = record(153, struct.pack("<I", 1))
    for number, (name, rows) in enumerate(sheets.items()):
        outline += record(156, bytes(8) + wide(f"r{number}") + wide(name))
        body = (record(0, struct.pack("<I", r)) + cell(c, value) for r, c, value in cells(rows))
        end = record(146) + (record(176, struct.pack("<4I", *merged)) if merged else b"")
        parts[f"{number}.bin"] = record(145) + b"".join(body) + end
    styles = [record(47, struct.pack("<HH", 0, key)) for key in (0, 164)]
    formats = record(44, struct.pack("<H", 164) + wide("d/m/yy h:mm"))
    others = [("styles", "styles.bin"), ("sharedStrings", "strings.bin")]
    return archive(
        {
            "_rels/.rels": links(("officeDocument", "book.bin")),
            "_rels/book.bin.rels": links(*(("worksheet", name) for name in parts), *others),
            "book.bin": outline,
            "styles.bin": b"".join([formats, styles[1], record(617), *styles]),
            "strings.bin": b"".join(strings),
            **parts,
        }
    )


def ods_of(tables, prolog=""):
    spaces = " ".join(
        f'xmlns:{short}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for short, name in {"o": "office", "t": "table", "x": "text"}.items()
    )
    body = f"<o:body><o:spreadsheet>{tables}</o:spreadsheet></o:body>"
    return archive({"content.xml": f"{prolog}<o:document {spaces}>{body}</o:document>"})


def ods(sheets, merged=None):
    def cell(place, value):
        keys, text = "", ""
        match value:
            case "#DIV/0!":
                keys, text = 't:formula="of:=1/0" o:value-type="float" o:value="0"', value
            case str():
                keys, text = 'o:value-type="string"', escape(value).replace("\n", "</x:p><x:p>")
            case bool():
                keys = f'o:value-type="boolean" o:boolean-value="{str(value).lower()}"'
            case int() | float():
                keys = f'o:value-type="float" o:value="{value}"'
            case dt.datetime():
                keys = f'o:value-type="date" o:date-value="{value.isoformat()}"'
        if merged and place == merged[::2]:
            keys += f' t:number-rows-spanned="{merged[1] - merged[0] + 1}"'
        return f"<t:table-cell {keys}><x:p>{text}</x:p></t:table-cell>"

    def table(name, rows):
        own = ("".join(cell((r, c), v) for c, v in enumerate(row)) for r, row in enumerate(rows))
        body = "".join(f"<t:table-row>{each}</t:table-row>" for each in own)
        return f'<t:table t:name="{name}">{body}</t:table>'

    return ods_of("".join(table(*each) for each in sheets.items()))


every_format = pytest.mark.parametrize("write", [xlsx, xls, xlsb, ods])


@every_format
def test_values_are_exact_and_an_error_cell_is_a_reject_on_its_row(site, write):
    at, long = dt.datetime(2026, 3, 1, 10, 30, 15), "é😀\n" * 100
    rows = [[], ["Title"], [], [None, "id", "n", "at", "ok", "t"], [None, -1, 0.1 + 0.2, at, True]]
    rows += [[], [None, 2, BROKEN], [None, 3, "1,5", None, False, long], [None, 4, *[None] * 3, 70]]
    path = site.write(f"t.{write.__name__}", write({"Notes": [["Hello"]], "Data": rows}))
    columns = {"id": "integer", "n": "decimal(9,2)", "at": "timestamp", "ok": "boolean"}
    found, rejects = read(site, {"excel": "."}, columns | {"t": "text"})
    assert tuples(found) == [
        (-1, Decimal("0.3"), at, True, None),
        (3, Decimal("1.5"), None, False, long),
        (4, None, None, None, "70"),
    ]
    assert (places(rejects), rejects[0].reason) == ([(7, "n")], f'"{BROKEN}" is an error cell')
    assert propose(path, site.folder).table["columns"]["at"] == "timestamp"


@every_format
def test_merged_cells_are_seen(site, write):
    site.write("t", write({"S": [["id", "t"], [1, "a"], [2], [3]]}, merged=(1, 2, 1, 1)))
    found, _ = read(site, {"excel": "t", "merged": "fill"}, PAIR)
    assert tuples(found) == [(1, "a"), (2, "a"), (3, None)]


@every_format
def test_merged_cells_hold_the_load(site, write):
    site.write("t", write({"S": [["id", "t"], [1, "a"], [2], [3]]}, merged=(1, 2, 1, 1)))
    site.define(tables={"t": {"source": {"excel": "t"}, "columns": PAIR}})
    outcome = site.publish()
    assert (outcome.failed, outcome.publication) == (["merged_cells"], None)
    assert "B2:B3" in outcome.verdicts["merged_cells"].finding


@every_format
@pytest.mark.parametrize("type", ["bigint", "decimal(20,0)", "text"])
def test_a_long_whole_number_keeps_all_its_digits_or_is_a_reject(site, write, type):
    exact = [4111_2222_3333_4447, -(2**53) + 1]
    site.write("t", write({"S": [["n"], *([float(n)] for n in [*exact, 2**53 + 1, 10**18 + 7])]}))
    found, rejects = read(site, {"excel": "t"}, {"n": type})
    assert [int(n) for (n,) in tuples(found)] == exact
    assert places(rejects) == [(4, "n"), (5, "n")] and "more digits than" in rejects[0].reason
    assert len(read(site, {"excel": "t"}, {"n": "double"})[0]) == 4


def test_a_formula_that_was_never_calculated_is_a_reject_in_xls(site):
    rows = [["id", "t"], [1, xlwt.Formula("1+1")], [2, xlwt.Formula("2+2")], [3, 0]]
    site.write("t", content := xls({"Notes": [["x"]], "S": rows}))
    found, rejects = read(site, {"excel": "t"}, PAIR)
    assert (tuples(found), places(rejects)) == ([(3, "0")], [(2, "t"), (3, "t")])
    assert "Recalculate" in rejects[0].reason
    empty_text = struct.pack("<Q", 0xFFFF000000000003)
    site.write("t", content.replace(empty_text, struct.pack("<d", 2), 1))
    assert tuples(read(site, {"excel": "t"}, PAIR)[0]) == [(1, "2"), (2, None), (3, "0")]


def test_a_formula_that_a_program_has_added_to_a_calculated_xls_is_a_reject(site):
    def rejected(*formulas):
        """Each formula is a stored result and its flags, of which 2 asks for a calculation."""
        content = xls({"S": [["id", "t"], *([1, xlwt.Formula("1+1")] for _ in formulas)]})
        for formula in formulas:
            blank = struct.pack("<QH", 0xFFFF000000000003, 0)
            content = content.replace(blank, struct.pack("<dH", *formula), 1)
        site.write("t", content)
        return places(read(site, {"excel": "t"}, PAIR)[1])

    assert rejected((2, 0), (0, 0), (0, 2)) == [(4, "t")]
    assert rejected((2, 2), (0, 2)) == rejected((2, 0), (2, 2), (0, 2)) == []


@pytest.mark.parametrize(("flags", "rows"), [(0x6A, [("0",)]), (0x6B, [])])
def test_a_formula_that_was_never_calculated_is_a_reject_in_xlsb(site, flags, rows):
    with zipfile.ZipFile(io.BytesIO(xlsb({"S": [["t"], [0.0]]}))) as packed:
        parts = {name: packed.read(name) for name in packed.namelist()}
    parts["0.bin"] = parts["0.bin"].replace(record(5, bytes(16)), record(9, bytes(26)))
    parts["book.bin"] += record(157, bytes(24) + struct.pack("<H", flags))
    site.write("t", archive(parts))
    found, rejects = read(site, {"excel": "t"}, {"t": "text"})
    assert (tuples(found), len(rejects)) == (rows, 1 - len(rows))


@every_format
def test_sheets_loads_every_match_by_its_own_header(site, write):
    sheets = {"Q2": [["t", "id"], ["b", 2], ["c", "x"]], "Notes": [["id", "t"], [9]], "Q3": []}
    site.write("t", write(sheets | {"q1": [["id", "t"], [1, "a"]]}))
    columns = PAIR | {"sheet": {"type": "text", "meta": "sheet"}}
    found, rejects = read(site, {"excel": "t", "sheets": "Q?"}, columns)
    assert tuples(found) == [(2, "b", "Q2"), (1, "a", "q1")]
    assert [(each.source, each.line) for each in rejects] == [("t[Q2]", 3)]


def test_sheets_stops_for_no_match_and_for_a_match_without_the_header(site):
    site.write("t", xlsx({"Q1": [["id", "t"]], "Q2": [["id", "other"], [1]]}))
    with pytest.raises(SourceError, match=r'no sheet of t matches "x\*". It has "Q1", "Q2"'):
        read(site, {"excel": "t", "sheets": "x*"}, PAIR)
    with pytest.raises(SourceError, match=r'sheet "Q2"\) has no column "t"'):
        read(site, {"excel": "t", "sheets": "Q*"}, PAIR)


@pytest.mark.parametrize("write", [xls, xlsb, ods])
def test_a_workbook_that_is_cut_short_stops(site, write):
    whole = write({"S": [["id", "t"], *([id, "a"] for id in range(300))]})
    for share in (0.1, 0.5, 0.9):
        site.write("t", whole[: int(len(whole) * share)])
        with pytest.raises(SourceError, match="damaged"):
            read(site, {"excel": "t"}, PAIR)


def test_an_xls_has_a_limit_of_size(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_XLS_BYTES", 1000)
    site.write("t", xls({"S": [["id", "t"]]}))
    with pytest.raises(SourceError, match=r"larger than the limit for \.xls"):
        read(site, {"excel": "t"}, PAIR)


def ods_row(text, rows=1, columns=1, keys='o:value-type="string"', beside=""):
    cell = f'<t:table-cell {keys} t:number-columns-repeated="{columns}">{beside}<x:p>{text}</x:p>'
    return f'<t:table-row t:number-rows-repeated="{rows}">{cell}</t:table-cell></t:table-row>'


def test_an_ods_spells_out_repeats_spaces_and_times_but_not_comments(site):
    comment = "<o:annotation><x:p>No</x:p></o:annotation>"
    rows = [
        ods_row("t"),
        ods_row("", 1_000_000, 1024),
        ods_row('a<x:s x:c="2"/><x:span>b</x:span><x:tab/>c', 2, beside=comment),
        ods_row("007", keys='o:value-type="float" o:value="7"'),
        ods_row("x", keys='o:value-type="time" o:time-value="PT37H30M00.5S"'),
        ods_row("Err:502", keys='o:value-type="string" o:string-value="" t:formula="of:=A0"'),
    ]
    site.write("t", ods_of(f'<t:table t:name="S">{"".join(rows)}</t:table>'))
    found, rejects = read(site, {"excel": "t"}, {"t": "text"})
    assert found["t"].to_pylist() == ["a  b\tc", "a  b\tc", "007", "37:30:00.500"]
    assert places(rejects) == [(1_000_006, "t")]


@pytest.mark.parametrize(
    ("row", "prolog", "says"),
    [
        (ods_row("a", 1_000_000, 1000), "", "expands to more than"),
        (ods_row("a", 1, 20_000), "", "more columns than the limit"),
        (ods_row('<x:s x:c="2000000000"/>'), "", "repeated spaces"),
        (ods_row("<x:span>" * 300 + "</x:span>" * 300), "", "depth"),
        (ods_row("&a;"), '<!DOCTYPE a [<!ENTITY a "b">]>', "document type"),
    ],
    ids=range(5),
)
def test_an_ods_past_a_limit_is_refused(site, row, prolog, says):
    site.write("t", ods_of(f'<t:table t:name="S">{row}</t:table>', prolog))
    with pytest.raises(SourceError, match=says):
        read(site, {"excel": "t"}, PAIR)
