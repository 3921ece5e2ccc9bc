"""Imported once by the process that workers are forked from, so that none imports it again."""

import etl_assets.orchestration.launch
import etl_assets.orchestration.storage  # noqa: F401
