"""`${VAR}` and `${VAR:-default}`, resolved when they are used."""

import os
import re
from pathlib import Path

from etl_assets.errors import EtlError

PROJECT = "ETL_ASSETS_PROJECT"
ENVIRONMENT = "ETL_ASSETS_ENV"

_REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def variables(folder: Path) -> dict[str, str]:
    """Return the environment's variables, over those of the folder's `.env` file."""
    from dotenv import dotenv_values

    try:
        stored = dotenv_values(folder / ".env", encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EtlError(f"{folder / '.env'} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise EtlError(f"cannot read {folder / '.env'}: {error.strerror}.") from None
    return {name: value for name, value in stored.items() if value is not None} | dict(os.environ)


def has_variables(text: str) -> bool:
    return bool(_REFERENCE.search(text))


def resolve(text: str, folder: Path) -> str:
    if not has_variables(text):
        return text
    values = variables(folder)

    def lookup(match: re.Match[str]) -> str:
        name, default = match.groups()
        if value := values.get(name):
            return value
        if default is None:
            raise EtlError.value_free(
                f"{name} is not set. Set it in the environment, or in {folder / '.env'}."
            )
        return default

    return _REFERENCE.sub(lookup, text)
