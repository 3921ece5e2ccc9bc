"""The order of files: as people count, with 9 before 10."""

import re

_NUMBER = re.compile(r"([0-9]+)")


def natural_order(path: str) -> tuple[object, ...]:
    """Give the key that sorts paths by their numbers' values, and `a.csv` before `a-2.csv`."""
    *folders, name = path.split("/")
    stem, dot, suffix = name.rpartition(".")
    pieces = (_NUMBER.split(part) for part in (*folders, stem if dot else suffix))
    parts = [[int(p) if place % 2 else p for place, p in enumerate(each)] for each in pieces]
    return parts, path
