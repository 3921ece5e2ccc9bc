"""What `validate` says about `changes: log`."""

import pytest

from etl_assets.errors import ProjectError

ERP = {"erp": "postgresql://nobody@127.0.0.1/erp", "file": "sqlite:///erp.db"}
SOURCE = {"table": "orders", "connection": "erp", "changes": "log"}


def line_of(site, error):
    number = int(str(error).partition("etl.yaml:")[2].partition(":")[0])
    return (site.folder / "etl.yaml").read_text().splitlines()[number - 1].strip()


@pytest.mark.parametrize(
    "keys,line",
    [
        ({"mode": "append"}, "mode: append"),
        ({"mode": "replace"}, "mode: replace"),
        ({"cursor": "at"}, "cursor: at"),
        ({"latest": "at"}, "latest: at"),
        ({"period": {"column": "at", "every": "day"}}, "period:"),
        ({"deletes": {"within": ["a"]}}, "deletes:"),
        ({"max_rejects": 5}, "max_rejects: 5"),
        ({"source": SOURCE | {"connection": "file"}}, "changes: log"),
        ({"source": SOURCE | {"changes": "yes"}}, "changes: 'yes'"),
        ({"source": SOURCE | {"max_lag": "much"}}, "max_lag: much"),
        ({"source": {"table": "orders", "max_lag": "1GB"}}, "max_lag: 1GB"),
    ],
)
def test_a_table_that_cannot_follow_a_log_is_refused_by_line(site, keys, line):
    site.define(ERP, tables={"t": {"source": SOURCE} | keys})
    with pytest.raises(ProjectError) as refusal:
        _ = site.project
    assert line_of(site, refusal.value) == line


@pytest.mark.parametrize(
    "keys,line",
    [
        ({"snapshot": False}, "snapshot: false"),
        ({"from": "file"}, "changes: log"),
        ({"each": {"mode": "replace"}}, "mode: replace"),
        ({"changes": None, "max_lag": "1GB"}, "max_lag: 1GB"),
    ],
)
def test_a_copy_that_cannot_follow_a_log_is_refused_by_line(site, keys, line):
    site.define(ERP, copies={"erp": {"from": "erp", "changes": "log"} | keys})
    with pytest.raises(ProjectError) as refusal:
        _ = site.project
    assert line_of(site, refusal.value) == line
