"""What cannot be done as dbt does it is refused by name."""

import msgspec
import pytest

from etl_assets import Project
from etl_assets.errors import EtlError, ProjectError
from etl_assets.project.dbt import steps


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"unchecked": []}, r"(?s)cached.sql\) is materialized as materialized_view.*\[cached\]"),
        ({"unchecked": ["cachd"]}, 'no model "cachd".*cached'),
        ({"project": "nowhere"}, "there is no .*nowhere/dbt_project.yml"),
        ({"python": "/no/python"}, "cannot start /no/python.*Set `python`"),
        ({"threads": 4}, "threads"),
    ],
)
def test_a_wrong_key_under_dbt_is_refused(shop, keys, said):
    shop.define(dbt=shop.keys | keys)
    with pytest.raises(ProjectError, match=said):
        Project.load(shop.folder)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"tables": {"orders": {"mode": "append"}}}, 'a dbt model takes no "mode"'),
        ({"tables": {"orders": {"source": {"csv": "a.csv"}}}}, "dbt has a model of this name"),
        ({"tables": {"cached": {"key": "id"}}}, "dbt runs a task of this name"),
        ({"connections": {"warehouse": "sqlite:///a.db"}}, "its profile is for postgres"),
    ],
)
def test_a_key_of_ours_that_contradicts_the_dbt_project_is_refused(shop, keys, said):
    shop.define(**keys)
    with pytest.raises(ProjectError, match=said):
        Project.load(shop.folder)


def test_another_adapter_is_refused(shop, monkeypatch):
    other = msgspec.structs.replace(shop.project.origin.dbt, adapter="snowflake")
    monkeypatch.setattr(steps, "manifest_of", lambda *_: other)
    with pytest.raises(ProjectError, match="dbt's snowflake adapter is not supported"):
        Project.load(shop.folder)


def test_a_variable_that_would_change_what_dbt_builds_is_refused(shop, monkeypatch):
    monkeypatch.setenv("DBT_FULL_REFRESH", "true")
    with pytest.raises(ProjectError, match="DBT_FULL_REFRESH is set"):
        Project.load(shop.folder)


def test_rows_are_not_erased_from_a_model_which_would_bring_them_back(shop):
    with pytest.raises(EtlError, match="orders is built by dbt"):
        Project.load(shop.folder).erase("orders", "id", 1, reason="asked")
