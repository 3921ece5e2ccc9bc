"""The plug-in that comes with the package: our own kinds, registered as anyone's are."""

from etl_assets.dialects import duckdb, mssql, mysql, oracle, postgres, sqlite
from etl_assets.project.model import checks, dbt, formats, learning_checks, modes, sources, tasks
from etl_assets.project.model.table_source import TableSource
from etl_assets.registry import Registry

_RULES = (checks.NotNull, checks.Range, checks.Allowed, checks.Pattern, checks.PythonCheck)
_AUDITS = (
    checks.MinRows, checks.MaxRows, checks.Unique, checks.Expect,
    checks.References, checks.BadRows, checks.Value, checks.FunctionCheck, checks.Procedure,
    checks.ShellCheck, learning_checks.MaxChange, learning_checks.Fresh,
)  # fmt: skip
_SOURCES = (
    formats.CsvSource, formats.ExcelSource, formats.ParquetSource, formats.JsonSource,
    formats.FixedSource, sources.SqlSource, sources.PythonSource, TableSource,
)  # fmt: skip
_TASKS = (tasks.SqlTask, tasks.ShellTask, tasks.PythonTask, tasks.ExcelTask, tasks.ExportTask)
_PARTS = ("session", "catalog", "staging", "publisher")


def _register_dbt(registry: Registry) -> None:
    home = "etl_assets.features.dbt"
    registry.extractors[dbt.DbtSource] = f"{home}.extractor:DbtExtractor"
    for name in ("table", "view"):
        registry.kinds.add(f"dbt {name}", f"etl_assets.kinds.dbt:Dbt{name.title()}Kind")
    tests = f"{home}.data_tests"
    registry.check(dbt.DbtTest, audit=f"{tests}:audit", on_published=f"{tests}:store_failures")
    registry.task(dbt.DbtTask, f"{home}.tasks:perform")
    registry.mode(dbt.INCREMENTAL, f"{home}.scopes:scope")


def register(registry: Registry) -> None:
    for source in _SOURCES:
        registry.source(source, f"etl_assets.sources.{source.kind}:read")
    registry.extractors |= {
        sources.Source: "etl_assets.features.extractor:StreamExtractor",
        sources.SqlSource: "etl_assets.features.queries:QueryExtractor",
        sources.FileSource: "etl_assets.features.feeds.extractor:FileExtractor",
        TableSource: "etl_assets.features.capture.extractor:extractor_for",
    }
    _register_dbt(registry)
    for name in ("table", "view"):
        registry.kinds.add(name, f"etl_assets.kinds.{name}:{name.title()}Kind")
    for rule in _RULES:
        registry.check(rule, rule=f"etl_assets.checks.rules:{rule.__name__}")
    registry.check(
        learning_checks.Usual,
        rule="etl_assets.checks.measures:Measures",
        judge="etl_assets.features.learning:judged",
    )
    for audit in _AUDITS:
        registry.check(audit, audit=f"etl_assets.checks.audits:{audit.kind}")
    registry.check(checks.MaxShrink, audit="etl_assets.checks.shrinking:max_shrink")
    for task in _TASKS:
        registry.task(task, f"etl_assets.tasks.{task.kind}:perform")
    for mode in (modes.REPLACE, modes.APPEND, modes.MERGE, modes.HISTORY):
        registry.mode(mode, f"etl_assets.publish.modes.{mode.name}:scope")
    for module in (postgres, sqlite, duckdb, mysql, mssql, oracle):
        registry.dialect(module.DIALECT)
    for name in ("sqlite", "duckdb", "postgres", "mariadb", "generic"):
        parts = (f"etl_assets.engines.{name}.{p}:{name.title()}{p.title()}" for p in _PARTS)
        registry.engine(name, *parts)
