"""Makes a URL that asks for TLS without naming a mode verify its server.

PyMySQL's options are read in `mariadb/tls.py`, which keeps the same rule.
"""

import os
import ssl
from pathlib import Path

import sqlalchemy as sa

from etl_assets.engines.mariadb.tls import NO, YES, squeezed
from etl_assets.errors import EtlError

_SWITCHES = ("ssl", "tls", "usessl", "requiressl")
_LIBPQ_DRIVERS = ("", "psycopg", "psycopg2")


def verifying(url: sa.URL, title: str) -> sa.URL:
    """Return the URL with a switch such as `ssl=true` put in its driver's words for verified TLS.

    A driver that has no such words is refused. `title` names the URL in that error.
    """
    backend, _, driver = url.drivername.partition("+")
    try:
        if backend in ("postgresql", "postgres") and driver in _LIBPQ_DRIVERS:
            return _for_libpq(url)
        if backend in ("mssql", "tsql"):
            return _for_odbc(url) if "odbc" in driver else _for_pymssql(url)
        if backend in ("mysql", "mariadb") and driver not in ("", "pymysql") and _switches(url)[0]:
            raise ValueError(f"{driver} may not verify the server. Begin it with {backend}://.")
    except ValueError as mistake:
        raise EtlError.value_free(f"in {title}, {mistake}") from None
    return url


def _switches(url: sa.URL, names: tuple[str, ...] = _SWITCHES) -> tuple[list[str], list[str]]:
    """Return the options that switch TLS on, and those that switch it off."""
    on, off = [], []
    for name, value in url.query.items():
        if squeezed(name) not in names:
            continue
        if str(value).lower() in YES:
            on.append(name)
        elif str(value).lower() in NO:
            off.append(name)
    if on and off:
        raise ValueError(f"{off[0]} switches TLS off, and {on[0]} asks for it. Remove one.")
    return on, off


def _for_libpq(url: sa.URL) -> sa.URL:
    """Have libpq verify, which takes `ssl=true` for `require` and a CA file for `prefer`."""
    on, off = _switches(url)
    url, mode = url.difference_update_query([*on, *off]), url.query.get("sslmode")
    if mode:
        if on and mode in ("disable", "allow", "prefer"):
            raise ValueError(f"{on[0]} asks for TLS, and sslmode={mode} does not. Remove one.")
        return url
    if off:
        return url
    names_files = "sslrootcert" in url.query or "sslcert" in url.query
    if not on and (not names_files or "PGSSLMODE" in os.environ):
        return url
    added = {"sslmode": "verify-full"}
    has_own = "PGSSLROOTCERT" in os.environ or Path("~/.postgresql/root.crt").expanduser().exists()
    if "sslrootcert" not in url.query and not has_own:
        # To the OpenSSL inside psycopg's wheel, `system` is a folder of the machine that built it.
        added["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
    return url.update_query_dict(added)


def _for_odbc(url: sa.URL) -> sa.URL:
    """Have ODBC verify by `Encrypt=yes`, since it passes over an unknown option."""
    on, _ = _switches(url)
    if not on:
        return url
    url = url.difference_update_query(on)
    if "odbc_connect" in url.query or "freetds" in str(url.query.get("driver")).lower():
        raise ValueError(f"{on[0]} would have no effect. Ask for TLS in the ODBC driver's words.")
    if any(squeezed(name) == "encrypt" for name in url.query):
        return url
    return url.update_query_dict({"Encrypt": "yes"})


def _for_pymssql(url: sa.URL) -> sa.URL:
    on, _ = _switches(url, (*_SWITCHES, "encrypt", "encryption"))
    if on:
        raise ValueError(
            f"{on[0]} asks for TLS, and pymssql has no option that verifies the server. Use "
            "mssql+pyodbc://, or write encryption=require and give a `ca file` in freetds.conf."
        )
    return url
