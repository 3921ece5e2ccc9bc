"""Closes the files that hold rows or secrets to the other users of the machine."""

import stat
from pathlib import Path

from etl_assets.errors import EtlError


def close_to_others(path: Path) -> None:
    """Take all rights to a file or folder from other users. Stop if they stay open.

    A group keeps its rights where it may write, which is how a team shares a service's files.
    """
    mode = stat.S_IMODE(path.stat().st_mode)
    closed = mode & ~stat.S_IRWXO
    if not mode & stat.S_IWGRP:
        closed &= ~stat.S_IRWXG
    if closed == mode:
        return
    try:
        path.chmod(closed)
    except OSError as error:
        if mode & stat.S_IRWXO:
            cause = f"{path} is open to every user of this machine ({error.strerror})."
            raise EtlError.value_free(f"{cause} As its owner, run: chmod o= {path}") from None
