"""Finds the store that has a path."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from etl_assets.errors import EtlError
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.stores import StoreSpec, scheme_of, without_credentials
from etl_assets.secrets import protect_passwords
from etl_assets.stopping import Stop
from etl_assets.stores import Store
from etl_assets.stores.disk import Disk
from etl_assets.stores.remote import Remote


@contextmanager
def located(
    project: ProjectSpec, store: str | None, path: str, stop: Stop | None = None
) -> Iterator[tuple[Store, str]]:
    """Open a store, and give the path within it. Dates and variables are filled in already."""
    if not store:
        with unnamed(project.folder, path, stop) as found:
            yield found
        return
    with closing(_remote(project.store(store), "", stop or Stop(), f"store {store}")) as remote:
        yield remote, path


@contextmanager
def unnamed(folder: Path, path: str, stop: Stop | None = None) -> Iterator[tuple[Store, str]]:
    """Open the store of a path on disk, or a URL with its client's usual credentials."""
    if not (scheme_of(path) and (parts := re.match(r"(.*?://[^/]*(?:/~(?=/))?)/?(.*)", path))):
        yield Disk(folder), path
        return
    protect_passwords(path)
    root = f"{parts[1]}/"
    spec, label = StoreSpec.model_construct(url=root), without_credentials(root)
    with closing(_remote(spec, label, stop or Stop(), label)) as remote:
        yield remote, parts[2]


def _remote(spec: StoreSpec, label: str, stop: Stop, title: str) -> Remote:
    # Imported here, since their clients would slow the start of a run that reads only the disk.
    from etl_assets.stores.objects import ObjectStore
    from etl_assets.stores.sftp import Sftp
    from etl_assets.stores.web import Web

    try:
        spec.require_consistent()
        scheme = scheme_of(spec.url) or ""
        if scheme == "sftp":
            return Sftp(spec, label, stop)
        if scheme in ("http", "https"):
            return Web(spec, label, stop)
        return ObjectStore(scheme, spec, label, stop)
    except ValueError as mistake:
        raise EtlError.value_free(f"{title}: {mistake}") from None
