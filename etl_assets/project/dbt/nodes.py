"""Sums up what dbt has parsed as a Manifest, and says which nodes we cannot gate."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from etl_assets.project.dbt import duckdb_profile
from etl_assets.project.dbt.definitions import Definitions, digest
from etl_assets.project.dbt_manifest import Manifest, Model, Place, Test
from etl_assets.project.model.dbt import column_named

Raw = Mapping[str, Any]

_BUILT = ("model", "seed", "snapshot", "function")
_MATERIALIZATIONS = ("table", "view", "incremental", "seed", "snapshot")
_BY_KEY = (None, "default", "delete+insert", "merge", "microbatch")
_FREE_MERGE = ("merge_clauses", "merge_on_using_columns", "merge_update_set_expressions")
"""The settings by which DuckDB's merge may reach rows by more than their key, or change that."""
_ROW_SETTINGS = (
    *("materialized", "unique_key", "incremental_strategy", "incremental_predicates", "predicates"),
    *("merge_update_columns", "merge_exclude_columns", "begin", "column_types", "delimiter"),
    *("quote_columns", "sql_header", "strategy", "updated_at", "check_cols", "hard_deletes"),
    *("merge_update_condition", "merge_insert_condition", *_FREE_MERGE),
)
_WRITES_ROWS = re.compile(
    r"(\w+__)?(get_incremental_(append|delete_insert|merge|default|microbatch)_sql|equals"
    r"|get_(delete_insert_)?merge_sql|get_merge_unique_key_match|get_insert_into_sql"
    r"|snapshot_merge_sql|merge_join_clause|merge_clause_defaults)"
)
"""The macros by which a project may change how dbt's own strategies write."""
_PROJECT_FILES = (
    *("dbt_project.yml", "packages.yml", "dependencies.yml", "package-lock.yml", "selectors.yml"),
    *("vars.yml", ".dbtignore"),
)


def summarized(
    found: Raw, variables: Mapping[str, str], more_files: Sequence[str], unset: Sequence[str]
) -> Manifest:
    """Make the Manifest of what `describe` has given. Its `state` is left empty."""
    nodes, selected = _Nodes(found, variables), set(found["selected"])
    chosen = [node for id, node in sorted(found["nodes"].items()) if id in selected]
    built = [n for n in chosen if n["resource_type"] in _BUILT and not _is_ephemeral(n)]
    models = {node["unique_id"]: nodes.model(node) for node in built}
    tests = [nodes.test(node) for node in chosen if node["resource_type"] == "test"]
    hooks = {
        tag: ";\n".join(code)
        for tag in ("on-run-start", "on-run-end")
        if (code := [n["raw_code"] for n in found["nodes"].values() if _is_hook(n, tag)])
    }
    nodes.definitions.digests(found["name"], hooks.values())  # for the variables that they read
    watched = [found["installed"], *more_files]
    for root, *folders in found["folders"].values():
        watched += [str(Path(root, name)) for name in (*_PROJECT_FILES, *folders)]
    needed, is_duckdb = found["profile_variables"], found["adapter"] == "duckdb"
    unsupported = duckdb_profile.unsupported(found, chosen) if is_duckdb else ()
    return Manifest(
        state="",
        watched=sorted(set(watched)),
        variables=sorted({*found["variables"], *needed, *nodes.definitions.variables}),
        unset=[name for name in needed if name in unset],
        adapter=found["adapter"],
        target={
            key: value for key, value in found["target"].items() if isinstance(value, str | int)
        },
        # DuckDB compares a key that is written as "a, b" as one value, NULLs and all.
        matches_nulls=is_duckdb or bool(found["flags"].get("enable_truthy_nulls_equals_macro")),
        models=models,
        tests=tests,
        unit_tests={
            id: (nodes.name(test), nodes.name(found["nodes"][test["depends_on"]["nodes"][0]]))
            for id, test in sorted(found["unit_tests"].items())
            if id in selected
        },
        hooks=hooks,
        folder=found["folders"][found["name"]][0],
        settings=duckdb_profile.settings_of(found["target"]),
        extensions=duckdb_profile.extensions_of(found["target"]),
        unsupported=list(unsupported),
    )


def _is_ephemeral(node: Raw) -> bool:
    return bool(node["config"].get("materialized") == "ephemeral")


def _is_hook(node: Raw, tag: str) -> bool:
    return node["resource_type"] == "operation" and tag in node["tags"]


def _place(node: Raw) -> Place:
    return node["relation"][1], node["relation"][2]


def _versioned(node: Raw) -> str:
    version = node.get("version")
    return node["name"] if version is None else f"{node['name']}_v{version}".replace(".", "_")


class _Nodes:
    """All of a project's nodes and sources, selected or not."""

    def __init__(self, found: Raw, variables: Mapping[str, str]) -> None:
        self._found, self._nodes = found, found["nodes"]
        self.definitions = Definitions(found["macros"], found["vars"], variables)
        built = (node for node in self._nodes.values() if node["resource_type"] in _BUILT)
        self._names = Counter(_versioned(node).lower() for node in built)
        self._has_own_strategies = any(_WRITES_ROWS.fullmatch(name) for name, _ in found["macros"])

    def name(self, node: Raw) -> str:
        """Name a node. One of a package has that in front, if its name is taken twice."""
        name, package = _versioned(node), node["package_name"]
        is_shared = self._names[name.lower()] > 1 and package != self._found["name"]
        return f"{package}.{name}" if is_shared else name

    def _above(self, node: Raw) -> list[Raw]:
        """List what a node names, and what the ephemeral models among those name."""
        found: dict[str, Raw] = {}
        pending = [node]
        while pending:
            for id in pending.pop().get("depends_on", {}).get("nodes", ()):
                if id in self._nodes and id not in found:
                    found[id] = self._nodes[id]
                    pending += [found[id]] if _is_ephemeral(found[id]) else []
        found.pop(node["unique_id"], None)
        return [found[id] for id in sorted(found)]

    def _common(self, node: Raw, above: Sequence[Raw]) -> dict[str, Any]:
        roots = self._found["folders"]
        file = Path(roots[node["package_name"]][0], node["original_file_path"])
        root = Path(roots[self._found["name"]][0])
        return {
            "id": node["unique_id"],
            "file": str(file.relative_to(root) if file.is_relative_to(root) else file),
            "description": node.get("description", ""),
            "code": node.get("raw_code", ""),
            "parents": {n["unique_id"]: _place(n) for n in above if not _is_ephemeral(n)},
        }

    def model(self, node: Raw) -> Model:
        config, above, package = node["config"], self._above(node), node["package_name"]
        common, columns = self._common(node, above), node.get("columns", {})
        ephemerals = [each for each in above if _is_ephemeral(each)]
        rows = self.definitions.digests(
            package, (n.get("raw_code", "") for n in (node, *ephemerals))
        )
        rows["config"] = digest({key: config[key] for key in _ROW_SETTINGS if config.get(key)})
        rows["list of inputs"] = digest(sorted(common["parents"].values()))
        is_enforced = config.get("contract", {}).get("enforced")
        if is_enforced:
            rows["contract"] = digest([(n, c.get("data_type")) for n, c in columns.items()])
        hooks = [hook["sql"] for key in ("pre-hook", "post-hook") for hook in config.get(key, ())]
        whole = [rows, self.definitions.digests(package, hooks), node["relation"]]
        whole.append([config.get(key) for key in ("indexes", "grants", "on_schema_change")])
        whole.append([node.get("constraints"), [c.get("constraints") for c in columns.values()]])
        if node["resource_type"] == "seed":  # dbt has no checksum of a large one.
            file = Path(self._found["folders"][package][0], node["original_file_path"])
            whole.append(hashlib.sha256(file.read_bytes()).hexdigest())
        settings = {
            key for key in ("pre-hook", "post-hook", "indexes", "grants") if config.get(key)
        }
        settings |= {"persist_docs"} if any(config.get("persist_docs", {}).values()) else set()
        strategy, folders = config.get("incremental_strategy"), node["fqn"][1:]
        folders = folders[: -2 if "version" in node else -1]
        owner = self._found["owners"].get(config.get("group"))
        return Model(
            **common,
            name=self.name(node),
            digest=digest(whole),
            materialized=config.get("materialized", ""),
            place=_place(node),
            group=config.get("group") or (folders[0] if folders else package),
            owners=[owner] if isinstance(owner, str) else owner or [],
            tags=node.get("tags", []),
            columns={n: c["description"] for n, c in columns.items() if c.get("description")},
            ephemerals=[each["unique_id"] for each in ephemerals],
            row_digests=rows,
            unique_key=_unique_key(config),
            full_refresh=config.get("full_refresh"),
            sql_header=config.get("sql_header") or "",
            settings=frozenset(settings | ({"contract"} if is_enforced else set())),
            has_batches=node.get("has_batches", False),
            drops_columns=config.get("on_schema_change") == "sync_all_columns",
            touches_any_row=self._has_own_strategies
            or strategy not in (*_BY_KEY, "append")
            or (strategy == "microbatch" and self._found["adapter"] == "duckdb")  # by time
            or any(map(config.get, _FREE_MERGE))
            or _deletes_beyond_keys(config),
            refusal=self._refusal(node),
            is_python=node.get("language") == "python",
        )

    def _refusal(self, node: Raw) -> str | None:
        materialized, database = node["config"].get("materialized"), node["relation"][0]
        if node["resource_type"] == "function":
            return "is a function"
        if node.get("language", "sql") != "sql":
            return "is a Python model"
        if materialized not in _MATERIALIZATIONS:
            return f"is materialized as {materialized}"
        if not node["is_shipped"]:
            return f"is built by the project's own `{materialized}` materialization"
        if database.lower() != self._found["target"]["database"].lower():
            return f"is in another database, {database}"
        return None

    def test(self, node: Raw) -> Test:
        config, above, generic = node["config"], self._above(node), node.get("test_metadata")
        templates = [each.get("raw_code", "") for each in (node, *filter(_is_ephemeral, above))]
        templates += [json.dumps(generic).replace('\\"', '"')] if generic else []
        judging = ("severity", "where", "limit", "fail_calc", "warn_if", "error_if")
        whole = [self.definitions.digests(node["package_name"], templates), generic]
        return Test(
            **self._common(node, above),
            name=node["name"],
            digest=digest([whole, [config.get(key) for key in judging]]),
            level="warn" if config["severity"].lower() == "warn" else "error",
            named=[id for id in node["depends_on"].get("nodes", ()) if id in self._nodes],
            attached_to=node.get("attached_node"),
            counts_rows=config["fail_calc"] == "count(*)",
            failures_in=_place(node) if config.get("store_failures") else None,
        )


def _deletes_beyond_keys(config: Raw) -> bool:
    """Tell whether a predicate has an OR, since `delete+insert` puts it in no parentheses."""
    predicates = config.get("predicates") or config.get("incremental_predicates") or []
    is_deleting = config.get("incremental_strategy") in (None, "default", "delete+insert")
    return is_deleting and any(re.search(r"(?i)\bor\b", str(each)) for each in predicates)


def _unique_key(config: Raw) -> list[str]:
    """List the expressions by which dbt finds the published rows that new ones change."""
    if config.get("materialized") == "snapshot":
        return [config.get("snapshot_meta_column_names", {}).get("dbt_scd_id") or "dbt_scd_id"]
    stated = config.get("unique_key") or []
    if (
        config.get("materialized") != "incremental"
        or config.get("incremental_strategy") == "append"
    ):
        return []
    key: list[str] = []
    for expression in [stated] if isinstance(stated, str) else stated:
        parts = expression.split(",")
        key += parts if all(map(column_named, parts)) else [expression]
    return key
