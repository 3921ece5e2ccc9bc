"""The server's settings that decide what a session may do, and the errors that they cause."""

from collections.abc import Mapping
from typing import Any

_DAY = 86_400
_KEY_POLICIES = (
    "sql_require_primary_key",
    "sql_generate_invisible_primary_key",
    "innodb_force_primary_key",
)
TIME_LIMITS = {"1969": "max_statement_time", "3024": "max_execution_time"}
"""The settings that end a statement, by the code of its error."""
PACKET_TOO_LARGE = "1153"
DISK_FULL, TABLE_FULL = "1021", "1114"

_NEUTRAL = {
    # A session holds its locks while it waits for a slow source or check.
    "idle_transaction_timeout": "0",
    "idle_readonly_transaction_timeout": "0",
    "idle_write_transaction_timeout": "0",
    # These would add rows in silence, or end the session at a commit.
    "sql_auto_is_null": "OFF",
    "completion_type": "NO_CHAIN",
    "show_gipk_in_create_table_and_information_schema": "ON",
}
_AT_LEAST = {
    "wait_timeout": _DAY,
    # Beyond these the server cuts a result short. A recursion that never ends must still stop.
    "group_concat_max_len": 1 << 30,
    "max_recursive_iterations": 1_000_000,
    "cte_max_recursion_depth": 1_000_000,
    "max_error_count": 65_535,  # or harmless warnings might hide another
}
_READ = (
    *_KEY_POLICIES, *TIME_LIMITS.values(), *_NEUTRAL, *_AT_LEAST, "max_allowed_packet",
    "lower_case_table_names", "read_only", "log_bin", "binlog_format", "sql_safe_updates",
    "collation_connection", "time_zone",
)  # fmt: skip
ALL_ROWS = f"set session sql_select_limit = {2**64 - 1}"
"""A limit would cut each query short in silence, the one below included."""
QUERY = f"show session variables where variable_name in {_READ}"


class ServerSettings:
    """The server's variables, as a session found them. Each server has only some."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values
        self.packet_limit = int(values.get("max_allowed_packet", 1 << 30))
        self.folds_names = values.get("lower_case_table_names", "0") != "0"
        self.key_policy = next(filter(self.is_on, _KEY_POLICIES), None)
        """The setting that allows no new table without a primary key."""

    def is_on(self, name: str) -> bool:
        return self.values.get(name, "OFF") != "OFF"

    def overrides(self) -> dict[str, Any]:
        """Give what a session must set for itself, which takes no privilege."""
        wanted = {k: v for k, v in _NEUTRAL.items() if self.values.get(k, v) != v}
        for name, least in _AT_LEAST.items():
            if int(self.values.get(name, least)) < least:
                wanted[name] = str(least)
        return {name: int(value) if value.isdecimal() else value for name, value in wanted.items()}


def advice(code: str) -> str | None:
    """Explain an error that a setting caused, and that trying again will not mend."""
    if setting := TIME_LIMITS.get(code):
        return (
            f"the server's {setting} ended a statement. Raise it for our user, or end the "
            f"connection's URL with ?init_command=set+{setting}=0"
        )
    return None


def is_limit(code: str) -> bool:
    return code in (*TIME_LIMITS, PACKET_TOO_LARGE, DISK_FULL, TABLE_FULL)
