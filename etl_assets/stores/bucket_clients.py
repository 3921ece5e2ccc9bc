"""Makes a bucket's client from what its store states, which beats the environment."""

import datetime as dt
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from etl_assets.project.model.stores import StoreSpec

_CLASSES = {"s3": "S3Store", "gs": "GCSStore", "az": "AzureStore"}
_SETTINGS = {
    "s3": {"endpoint": "endpoint", "region": "region", "access_key": "access_key_id",
           "secret_key": "secret_access_key", "token": "session_token"},
    "gs": {"endpoint": "base_url", "key_file": "service_account", "token": "bearer_token"},
    "az": {"endpoint": "endpoint", "account": "account_name", "secret_key": "account_key",
           "token": "sas_key"},
}  # fmt: skip
_GOOGLE_LOGIN = r"(GOOGLE_)?SERVICE_ACCOUNT.*|GOOGLE_(APPLICATION_CREDENTIALS|.*TOKEN|SKIP_SIGN.*)"
_AZURE_LOGIN = r"AZURE_.*(KEY|TOKEN|CLIENT|TENANT|CREDENTIAL|FABRIC_CLUSTER|CLI|SKIP_SIGN).*"
_OVERRULED = {
    "s3": {
        "endpoint": r"AWS_ENDPOINT.*",
        "access_key": r"AWS_(SESSION_TOKEN|TOKEN|SKIP_SIGNATURE)",
    },
    "gs": {"key_file": _GOOGLE_LOGIN, "token": _GOOGLE_LOGIN, "anonymous": _GOOGLE_LOGIN},
    "az": {
        "endpoint": r"AZURE_.*USE_EMULATOR",
        "secret_key": _AZURE_LOGIN,
        "token": _AZURE_LOGIN,
    },
}
"""The variables that the client would prefer to each key of a store, or mix with it."""

_hiding = threading.Lock()


def bucket_client(library: Any, scheme: str, bucket: str, spec: StoreSpec, **headers: str) -> Any:
    """Return obstore's client, which adds `headers` to each request. `library` is that module."""
    stated = ((name, getattr(spec, key)) for key, name in _SETTINGS[scheme].items())
    settings = {name: value for name, value in stated if value}
    if spec.anonymous:
        settings["skip_signature"] = True
    # An endpoint that starts http:// is asked for, here or by a variable. No default does.
    options = {"timeout": 10 * spec.timeout, "read_timeout": spec.timeout, "allow_http": True}
    if scheme == "s3":
        settings["copy_if_not_exists"] = "multipart"
    if scheme == "gs":  # Or it unpacks a gzip-encoded object, and tells neither size nor ETag.
        headers["Accept-Encoding"] = "gzip"
    options["default_headers"] = headers
    retries = {"max_retries": 2, "retry_timeout": max(spec.timeout, dt.timedelta(seconds=1))}
    with _hidden(_overruled(scheme, spec)):
        return getattr(library.store, _CLASSES[scheme])(
            bucket, config=settings, client_options=options, retry_config=retries
        )


def _overruled(scheme: str, spec: StoreSpec) -> list[str]:
    patterns = [pattern for key, pattern in _OVERRULED[scheme].items() if getattr(spec, key)]
    names = [name for name in os.environ if any(re.fullmatch(each, name) for each in patterns)]
    if spec.account:  # An endpoint names its account.
        endpoints = (name for name in os.environ if re.fullmatch("AZURE_(STORAGE_)?ENDPOINT", name))
        names += [name for name in endpoints if spec.account not in os.environ[name]]
    return names


@contextmanager
def _hidden(names: list[str]) -> Iterator[None]:
    """Hide variables from obstore, which always reads them. `os.environ` keeps them meanwhile."""
    with _hiding:
        for name in names:
            os.unsetenv(name)
        try:
            yield
        finally:
            for name in os.environ.keys() & names:
                os.putenv(name, os.environ[name])


def keys_below(bucket: str, folder: str, spec: StoreSpec) -> list[tuple[str, int, float]]:
    """List an S3 folder to any depth with Arrow's client, which takes keys that obstore refuses.

    Each key comes with its size and its time.
    """
    from pyarrow import fs

    def usual(*names: str) -> str | None:
        return next(filter(None, map(os.environ.get, names)), None)

    client = fs.S3FileSystem(
        access_key=spec.access_key,
        secret_key=spec.secret_key,
        session_token=spec.token if spec.access_key else None,
        anonymous=spec.anonymous and not spec.access_key,
        region=spec.region or usual("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1",
        endpoint_override=spec.endpoint
        or usual("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
        request_timeout=spec.timeout.total_seconds(),
    )
    found = client.get_file_info(fs.FileSelector(f"{bucket}/{folder}".rstrip("/"), recursive=True))
    return [
        (each.path.removeprefix(f"{bucket}/"), each.size, each.mtime.timestamp())
        for each in found
        if each.is_file
    ]
