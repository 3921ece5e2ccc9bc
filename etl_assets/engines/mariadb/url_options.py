"""The options of a MariaDB or MySQL URL, as PyMySQL's arguments."""

import configparser
from pathlib import Path
from typing import Any

from pymysql.optionfile import Parser

from etl_assets.engines.mariadb import tls
from etl_assets.engines.session import Settings
from etl_assets.errors import EtlError, suggestion

_NUMBERS = {
    "port": 65_535,
    "connect_timeout": 31_536_000,
    "read_timeout": 31_536_000,
    "write_timeout": 31_536_000,
    "max_allowed_packet": 1 << 30,
}
_TEXTS = (
    "host", "user", "password", "database", "unix_socket", "bind_address", "init_command",
    "sql_mode", "collation", "program_name", "read_default_file", "read_default_group",
)  # fmt: skip
_OURS_TO_SET = (
    "charset", "use_unicode", "binary_prefix", "autocommit", "local_infile", "client_flag",
    "cursorclass",
)  # fmt: skip
"""Options that are accepted and ignored, since exact values and atomic swaps depend on ours."""


def arguments(settings: Settings) -> dict[str, Any]:
    """Turn the URL's options into the driver's arguments. An unknown one is an error."""
    try:
        return _arguments(settings)
    except EtlError as error:
        raise EtlError.value_free(f"in the URL of connection {settings.name}, {error}") from None


def _arguments(settings: Settings) -> dict[str, Any]:
    found: dict[str, Any] = {}
    secure = {}
    for name, value in settings.url.query.items():
        if not isinstance(value, str):
            raise EtlError(f"{name} is given more than once.")
        if tls.is_option(name):
            secure[name] = value
        elif name in _NUMBERS:
            if not (value.isdecimal() and 0 < int(value) <= _NUMBERS[name]):
                raise EtlError(f"{name} must be a whole number from 1 to {_NUMBERS[name]:,}.")
            found[name] = int(value)
        elif name in _TEXTS:
            found[name] = value
        elif name not in _OURS_TO_SET:
            known = ("ssl-mode", "ssl_ca", "ssl_cert", "ssl_key", *_NUMBERS, *_TEXTS)
            raise EtlError(f"the option {name} is not known. {suggestion(name, known)}")
    stated = set(map(tls.squeezed, secure))
    filed = {k: v for k, v in _tls_in_file(found).items() if tls.squeezed(k) not in stated}
    return found | {"tls": tls.Tls.of(filed | secure)}


def _tls_in_file(found: dict[str, Any]) -> dict[str, str]:
    """Read an option file's TLS settings, since the driver passes over its `ssl-mode`."""
    if not found.keys() & {"read_default_file", "read_default_group"}:
        return {}
    path, parser = found.get("read_default_file", "/etc/my.cnf"), Parser()
    try:
        parser.read(Path(path).expanduser())
    except (configparser.Error, UnicodeError):  # Its words would quote a line, perhaps a password.
        raise EtlError(f"read_default_file names {path}, which is no option file.") from None
    group = found.get("read_default_group", "client")
    names = filter(tls.is_option, parser.options(group) if parser.has_section(group) else ())
    return {
        name: parser.get(group, name) if dict(parser.items(group))[name] else "true"
        for name in names
    }
