"""Turns a column of text into typed values, and says which texts do not fit and why."""

from etl_assets.sources.text.converter import Converter, converters
from etl_assets.sources.text.parser import Spelling

__all__ = ["Converter", "Spelling", "converters"]
