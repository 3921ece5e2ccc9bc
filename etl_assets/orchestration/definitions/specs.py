"""How steps look in the asset graph: their edges, groups, kinds, descriptions and checks."""

import re
import shlex
import warnings
from collections.abc import Mapping
from typing import Any

import dagster as dg

from etl_assets.orchestration import links, names
from etl_assets.orchestration.definitions import metadata
from etl_assets.orchestration.runs import partitions
from etl_assets.orchestration.runs.options import BuildOptions
from etl_assets.project.model.sources import FileSource, PythonSource, SqlSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Step, Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.model.tasks import ExportTask, PythonTask, ShellTask, SqlTask, Task
from etl_assets.secrets import redact

_MOST_PARTNERS = 10
_OWNER = re.compile(r"team:.+|[A-Za-z0-9_][A-Za-z0-9._%+-]*@[A-Za-z0-9.-]+\.[A-Za-z]{2,7}")


class AssetSpecs:
    """The asset specs of a project's steps. `freshness` has each step's policy."""

    def __init__(
        self, build: BuildOptions, freshness: Mapping[str, dg.FreshnessPolicy] | None = None
    ) -> None:
        self._whole, self._plan, self._project = build.whole, build.plan, build.project
        self._trial, self._freshness = build.trial, freshness or {}
        self._partitioned, self._declares_checks = build.partitioned, build.declares_checks
        self._built, dependencies = set(self._plan.order), self._whole.dependencies
        self._written = {each for name in self._whole.order for each in dependencies[name].writes}
        self._databases = {n: self._project.dialect_of(n).name for n in self._project.connections}
        self._tags = {names.PROJECT: names.asset_tag(self._project)}
        self._notice = notice_of_mistake(self._project)

    def staging(self, table: Table) -> dg.AssetSpec:
        source, name, deps = table.source, table.name, self._upstream(table)
        text = f"Staging: the rows for `{name}`, loaded and checked where no reader sees them."
        if isinstance(source, SqlSource):
            text += _code(self._project.sql_text(source.sql), "sql")
        elif isinstance(source, TableSource):
            text += f" They are those of `{source.table}`{' where' if source.where else '.'}"
            text += _code(source.where, "sql") if source.where else ""
        elif isinstance(source, PythonSource):
            text += _code(source.python)
        elif isinstance(source, FileSource):
            deps.append(self._file_key(source))
        elif source.shown_sql:
            text += _code(source.shown_sql, "sql")
        return dg.AssetSpec(
            names.staging_key(self._project, table.name),
            deps=self._dependencies(table, deps),
            description=text,
            owners=_owners(table),
            partitions_def=self._partitions(table),
            group_name=names.identifier(table.group),
            kinds={source.kind, "staging"},
            metadata=_declared(table),
            tags=self._tags,
        )

    def table(self, table: Table) -> dg.AssetSpec:
        how = table.write_mode.description.format(
            key=", ".join(table.key or table.within) or "source key"
        )
        how = f"Replaced {table.period.every} by {table.period.every}" if table.period else how
        how = "Published as a view" if table.view else how
        own = table.name
        others = [name for name in self._project.partners(own) if name != own]
        if len(others) > _MOST_PARTNERS:
            others = [*others[:_MOST_PARTNERS], f"{len(others) - _MOST_PARTNERS} more"]
        how += f", together with {', '.join(others)}," if others else ","
        keyed = f" Key: {names.plain(', '.join(table.primary_key))}." if table.key else ""
        source = table.source
        sql = self._project.sql_text(source.sql) if isinstance(source, SqlSource) else None
        sql = sql or source.shown_sql
        # It follows what it reads too, for a run in which its swap has to load it.
        staged = {names.staging_key(self._project, n) for n in self.partners_read_by(own)}
        read = [key for key in self._upstream(table) if key not in staged]
        return self._spec(
            table,
            f"{how} once its checks have passed.{keyed}{_code(sql, 'sql') if sql else ''}",
            deps=self._dependencies(table, [names.staging_key(self._project, own), *read]),
            kinds={self._databases[self._project.connection_of(table)] or "table", "published"},
            partitions_def=self._partitions(table),
            metadata={"dagster/table_name": table.name, **_declared(table)},
        )

    def task(self, task: Task) -> dg.AssetSpec:
        text = f"A task of the kind {task.kind}."
        if task.destructive:
            text = "**Destructive:** it removes data."
        if isinstance(task, SqlTask):
            text += _code(";\n".join(map(self._project.sql_text, task.sql)), "sql")
        elif isinstance(task, ShellTask):
            text += _code(shlex.join(task.shell), "sh")
        elif isinstance(task, PythonTask):
            text += _code(task.python)
        elif isinstance(task, ExportTask):
            text = f"Writes `{task.export.to}`, all or nothing."
        writes = sorted(map(str, self._plan.dependencies[task.name].writes))
        return self._spec(
            task,
            text,
            deps=self._upstream(task),
            kinds={task.kind, *(["destructive"] if task.destructive else [])},
            metadata={"writes": ", ".join(writes)} if writes else {},
        )

    def gate(self, table: Table) -> list[dg.AssetCheckSpec]:
        """Declare the published table's `gate` check, which links to its staging asset's checks."""
        if not self._declares_checks:
            return []
        project, name = self._project, table.name
        checks = links.to_checks(project, name, [*table.built_in_checks(), *table.checks])
        text = f"Whether readers see its last load, which must pass: {checks}."
        asset = names.asset_key(project, name)
        return [dg.AssetCheckSpec(names.GATE, asset=asset, description=text)]

    def checks(self, table: Table) -> list[dg.AssetCheckSpec]:
        if not self._declares_checks:
            return []
        texts = {name: check.description for name, check in table.built_in_checks().items()}
        texts |= {name: check.summary() for name, check in table.checks.items()}
        checks: dict[str, Any] = {**table.built_in_checks(), **table.checks}
        return [
            dg.AssetCheckSpec(
                names.identifier(name),
                asset=names.staging_key(self._project, table.name),
                description=texts[name],
                blocking=check.level == "error",
            )
            for name, check in checks.items()
        ]

    def files(self) -> list[dg.AssetSpec]:
        found = {
            self._file_key(table.source): (table.source, table.group)
            for table in reversed(self._project.tables.values())
            if isinstance(table.source, FileSource)
        }
        return [
            dg.AssetSpec(
                key,
                description=f"The source `{source.shown_path}`.",
                group_name=names.identifier(group),
                kinds={source.kind},
            )
            for key, (source, group) in found.items()
        ]

    def mistake(self) -> list[dg.AssetSpec]:
        """Give the project's mistake, if any, a group in the graph, which shows no descriptions."""
        if not (self._notice and (file := self._project.origin.file)):
            return []
        key = [f"{self._project.name}_files", file.name]
        return [dg.AssetSpec(key, description=self._notice, group_name="THE_PROJECT_HAS_A_MISTAKE")]

    def partners_read_by(self, name: str) -> list[str]:
        """List the partners whose load this table's load waits for."""
        partners, edges = self._project.partners(name), self._plan.waits[name].values()
        return [edge.before for edge in edges if edge.before in partners and not edge.checks_only]

    def _spec(self, step: Step, text: str, **more: Any) -> dg.AssetSpec:
        return dg.AssetSpec(
            names.asset_key(self._project, step.name),
            description="\n\n".join(filter(None, (self._notice, step.description, text))),
            tags={names.identifier(tag)[-63:]: "" for tag in step.tags} | self._tags,
            group_name=names.identifier(step.group),
            freshness_policy=self._freshness.get(step.name),
            owners=_owners(step),
            **more,
        )

    def _partitions(self, table: Table) -> dg.PartitionsDefinition | None:
        return partitions.definition_of(self._project, table) if self._partitioned else None

    def _dependencies(self, table: Table, keys: list[dg.AssetKey]) -> list[dg.AssetDep]:
        declare = self._dependency if self._partitions(table) else dg.AssetDep
        return [declare(key) for key in dict.fromkeys(keys)]

    def _dependency(self, key: dg.AssetKey) -> dg.AssetDep:
        """Declare a dependency whose partitions may start later, or be shorter."""
        table = self._project.tables.get(key.path[-1])
        if not (table and key in self._own_keys(table.name) and self._partitions(table)):
            return dg.AssetDep(key)
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            mapping = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
        return dg.AssetDep(key, partition_mapping=mapping)

    def _upstream(self, step: Step) -> list[dg.AssetKey]:
        """List a step's upstream assets, even those not being built, or the UI calls it stale."""
        project, partners = self._project, self._project.partners(step.name)
        key_of = names.staging_key if self._trial else names.asset_key
        keys = [key_of(project, n) for n in self._plan.waits[step.name] if n not in partners]
        keys += (names.staging_key(project, name) for name in self.partners_read_by(step.name))
        unbuilt = (name for name in self._whole.waits[step.name] if name not in self._built)
        keys += (names.asset_key(project, name) for name in unbuilt)
        return keys + self.foreign(step)

    def foreign(self, step: Step) -> list[dg.AssetKey]:
        """List the tables that the step reads and no step writes, so a team's assets come first."""
        access, home = self._plan.dependencies[step.name], self._project.connection_of(step)
        read = (access.reads | access.check_reads) - access.ignores - self._written
        keys = dict.fromkeys(names.foreign_key(each, home) for each in sorted(read))
        return [key for key in keys if key not in self._own_keys(key.path[-1])]

    def _own_keys(self, name: str) -> list[dg.AssetKey]:
        return names.assets_of(self._project, name) if name in self._project.steps else []

    def _file_key(self, source: FileSource) -> dg.AssetKey:
        parts = [part for part in source.shown_path.split("/") if part]
        return dg.AssetKey(
            [*self._project.origin.key_prefix, f"{self._project.name}_files", *parts]
        )


def notice_of_mistake(project: ProjectSpec) -> str:
    """Word what each description begins with while the project's files have a mistake."""
    if not (mistake := project.origin.mistake):
        return ""
    said = names.plain(redact(mistake))
    return f"**The project has a mistake.** The last valid one runs until it is mended.\n\n{said}"


def _declared(table: Table) -> dict[str, Any]:
    said = table.column_descriptions
    columns = [
        metadata.column_of(
            name, str(spec.column_type), spec.not_null or name in table.key, said.get(name)
        )
        for name, spec in table.columns.items()
    ]
    found: dict[str, Any] = {"key": ", ".join(table.primary_key)} if table.key else {}
    if table.source.defines_table:  # Their types are known once it is built.
        columns = [metadata.column_of(name, "", False, text) for name, text in said.items()]
    return found | ({"dagster/column_schema": dg.TableSchema(columns)} if columns else {})


def _owners(step: Step) -> list[str]:
    """Word the owners as Dagster takes them: as mail addresses or as teams."""
    return [each if _OWNER.fullmatch(each) else f"team:{each}" for each in step.owners if each]


def _code(text: str, language: str = "") -> str:
    fence = "```"
    while fence in text:
        fence += "`"
    return f"\n\n{fence}{language}\n{text.strip()}\n{fence}"
