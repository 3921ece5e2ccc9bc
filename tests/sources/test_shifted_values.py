"""Files that could be read, but would give values in the wrong place, or lose some."""

import pytest

from etl_assets.errors import SourceError
from tests.sources.every_type import places, read, tuples
from tests.sources.workbooks import by_openpyxl

PAIR = {"id": "integer", "name": "text"}
SPANS = {"name": {"type": "text", "at": [1, 6]}, "code": {"type": "text", "at": [7, 9]}}
UNPIVOT = {"unpivot": {"names": "month", "values": "n"}}
LONG = {"id": "integer", "month": "text", "n": "integer"}


@pytest.mark.parametrize("end", ["", ","])
def test_a_value_after_the_last_heading_is_a_reject_until_it_is_declared(site, end):
    site.write("t", f"id,name,\n1,Lee,{end}\n2,Smith, John{end}\n")
    rows, rejects = read(site, {"csv": "t"}, PAIR)
    assert (tuples(rows), places(rejects)) == ([(1, "Lee")], [(3, None)])
    assert "`position: 3`" in rejects[0].reason
    assert len(read(site, {"csv": "t"}, PAIR | {"c": {"type": "text", "position": 3}})[0]) == 2


@pytest.mark.parametrize("mark", ",;")
def test_a_quote_that_swallows_rows_with_their_numbers_stops_the_table(site, mark):
    site.write("t", 'id,name\n1,"Oak plank\n2,nails\n3,rod 12"\n4,glue\n'.replace(",", mark))
    with pytest.raises(SourceError, match=r"t:2: a quoted field runs .* to line 4"):
        read(site, {"csv": "t"}, PAIR)
    assert len(read(site, {"csv": "t", "quote": "none"}, PAIR)[0]) == 4
    assert len(read(site, {"csv": "t", "quote": '"'}, PAIR)[0]) == 2


def test_a_quote_that_swallows_rows_of_text_stops_the_table(site):
    texts = {"id": "text", "name": "text"}
    site.write("t", swallowing := 'id,name\nA,"Oak plank\nB,nails\nC,rod 12"\nD,glue\n')
    with pytest.raises(SourceError, match=r"t:2: a quoted field runs .* to line 4"):
        read(site, {"csv": "t"}, texts)
    for meant in ('id,name\nA,"Ann Lee\nLeeds, UK"\n', f'{swallowing}E,"two\nlines"\n'):
        site.write("t", meant)
        assert "\n" in tuples(read(site, {"csv": "t"}, texts)[0])[0][1]


def test_an_address_with_commas_swallows_nothing(site):
    site.write("t", 'id,name\n1,"Ann Lee\n12 Main St, Leeds\nYorkshire, UK"\n')
    assert len(read(site, {"csv": "t"}, PAIR)[0]) == 1


@pytest.mark.parametrize("kind", ["csv", "excel"])
def test_a_header_that_comes_again_is_no_row_of_text(site, kind):
    rows = [["id", "name"], ["id", "surname"], ["id", "name"], ["\ufeffid", "name"], ["2", "name"]]
    site.write("t", by_openpyxl(S=rows) if kind == "excel" else "\n".join(map(",".join, rows)))
    found, rejects = read(site, {kind: "t"}, {"id": "text", "name": "text"})
    assert tuples(found) == [("id", "surname"), ("2", "name")]
    assert places(rejects) == [(3, "id"), (4, "id")] and "repeats the header" in rejects[0].reason
    assert len(read(site, {kind: "t"}, {"name": "text"})[0]) == 4


@pytest.mark.parametrize("again", ["ID,Name,Note", "name,id,note", "note,ID,name"])
def test_a_header_that_comes_again_in_another_case_or_order_is_no_row(site, again):
    site.write("t", f"id,name,note\n1,a,x\n{again}\nname,name,y\n")
    found, rejects = read(site, {"csv": "t"}, {"id": "text", "name": "text"})
    assert (len(found), places(rejects)) == (2, [(3, "id")])


def test_unpivot_loses_no_value_that_has_no_heading(site):
    site.write("t", "id,Jan,,Mar\n1,5,,7\n2,5,6,7\n")
    rows, rejects = read(site, {"csv": "t", **UNPIVOT}, LONG)
    assert (len(rows), places(rejects)) == (2, [(3, None)])
    site.write("t", by_openpyxl(S=[["id", "Jan"], [1, 5, " "], [2, 5, None, 7]]))
    with pytest.raises(SourceError, match="cell D3 has a value, but no heading"):
        read(site, {"excel": "t", **UNPIVOT}, LONG)
    assert len(read(site, {"excel": "t", "range": "A1:B", **UNPIVOT}, LONG)[0]) == 2


def test_lines_that_are_padded_by_bytes_stop_until_the_source_says_so(site):
    site.write("t", "Anna  ABC\nZoé  DEF\n")
    with pytest.raises(SourceError, match="`unit: bytes`"):
        read(site, {"fixed": "t"}, SPANS)
    site.write("t", "Anna  ABC\nZoé  DEF\nChloeéGH\n")
    rows, rejects = read(site, {"fixed": "t", "unit": "bytes", "width": 9}, SPANS)
    assert (tuples(rows), places(rejects)) == ([("Anna", "ABC"), ("Zoé", "DEF")], [(3, None)])
    site.write("t", "Anna  ABC\nZoé   DEF\n")
    assert tuples(read(site, {"fixed": "t"}, SPANS)[0]) == [("Anna", "ABC"), ("Zoé", "DEF")]


def test_a_tab_in_place_of_spaces_is_a_reject(site):
    site.write("t", "An\tna ABC\nBo\tDEF\n")
    rows, rejects = read(site, {"fixed": "t"}, SPANS)
    assert (tuples(rows), places(rejects)) == ([("An\tna", "ABC")], [(2, None)])
