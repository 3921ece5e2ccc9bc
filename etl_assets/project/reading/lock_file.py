"""`etl.lock`: the tables that `discover` found for each copy, so that no plan needs a database."""

from collections.abc import Mapping
from pathlib import Path

import yaml
from pydantic import Field, TypeAdapter

from etl_assets.atomic_file import replacing
from etl_assets.errors import ProjectError
from etl_assets.project import document
from etl_assets.project.model.copies import Copy
from etl_assets.project.model.table_source import TableName
from etl_assets.project.values import Spec
from etl_assets.stopping import Stop

FILE_NAME = "etl.lock"
_HEADER = "# Written by `etl-assets discover`. Commit it, and do not edit it.\n"


class LockedCopy(Spec):
    """One copy's tables, and the keys that selected them."""

    from_: str = Field(alias="from")
    include: list[str]
    exclude: list[str]
    default_schema: str | None = None
    tables: list[TableName]
    """The tables' names. The default schema is left out, as it may differ between servers."""

    def answers(self, copy: Copy) -> bool:
        return (self.from_, self.include, self.exclude) == (copy.from_, copy.include, copy.exclude)


def read(folder: Path) -> dict[str, LockedCopy]:
    """Read each copy's tables. A missing file has none."""
    file = folder / FILE_NAME
    try:
        data = document.parse(file.read_text(encoding="utf-8")).data
        return TypeAdapter(dict[str, LockedCopy]).validate_python(data or {})
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ProjectError(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError:
        raise ProjectError(f"{file} is damaged. Write it anew: etl-assets discover") from None


def write(folder: Path, copies: Mapping[str, LockedCopy]) -> None:
    """Replace the file whole, since a running daemon may read it at any moment."""
    data = {name: own.model_dump(by_alias=True, exclude_none=True) for name, own in copies.items()}
    text = yaml.safe_dump(data, sort_keys=False, allow_unicode=True)
    with replacing(folder / FILE_NAME, Stop()) as file:
        file.write((_HEADER + text).encode())
