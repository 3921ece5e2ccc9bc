"""What a project for dbt-duckdb asks of its sessions, and what of that we cannot do."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Raw = Mapping[str, Any]

_OWN_CONNECTION = (
    *("attach", "plugins", "filesystems", "secrets", "config_options", "extension_repositories"),
    *("is_ducklake", "capabilities", "disable_transactions"),
)
"""The keys of a profile that only a connection of dbt's own could honour."""
_SECRET = re.compile(r"key|secret|token|password|connection_string", re.IGNORECASE)


def settings_of(target: Raw) -> dict[str, str]:
    """Give the profile's settings, less the secret ones, since a manifest is written to disk."""
    stated = target.get("settings") or {}
    return {name: str(value) for name, value in stated.items() if not _SECRET.search(name)}


def extensions_of(target: Raw) -> list[str]:
    stated = target.get("extensions") or []
    return [each if isinstance(each, str) else each["name"] for each in stated]


def unsupported(found: Raw, nodes: Sequence[Raw]) -> Iterator[str]:
    """Name what the profile and these nodes use that needs dbt to open the file by itself."""
    target = found["target"]
    if re.match(r":memory:|\w{2,}:", target["path"]):
        yield "a `path` in its profile that is no local file"
    for key in _OWN_CONNECTION:
        if key in found["profile_keys"]:
            yield f"`{key}` in its profile"
    for name in sorted((target.get("settings") or {}).keys() - settings_of(target).keys()):
        yield f"the secret setting {name} in its profile"
    for node in nodes:
        where = f"{node['name']} ({node['original_file_path']})"
        if node["config"].get("plugin") or node["config"].get("glue_register"):
            yield f"a plugin, in {where}"
        for id in node.get("depends_on", {}).get("nodes", ()):
            if id.startswith("source.") and _has_plugin(found["nodes"][id]):
                yield f"a source's plugin, in {where}"


def _has_plugin(source: Raw) -> bool:
    config = source.get("config", {})
    places = (source.get("source_meta"), source.get("meta"), config, config.get("meta"))
    return any("plugin" in (each or {}) for each in places)
