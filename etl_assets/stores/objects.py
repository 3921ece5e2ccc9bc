"""S3 and what speaks its protocol, Google Cloud Storage and Azure Blob Storage."""

import datetime as dt
import hashlib
import re
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from typing import IO, Any, TypeVar, cast
from urllib.parse import quote

import requests

from etl_assets.errors import SourceError
from etl_assets.project.model.stores import StoreSpec
from etl_assets.stopping import Stop, call
from etl_assets.stores import StoredFile, changed, content_encoding
from etl_assets.stores.bucket_clients import bucket_client, keys_below
from etl_assets.stores.remote import PIECE_BYTES, Entries, Remote, RemoteFile, client

T = TypeVar("T")

_EXTRAS = {"s3": "s3", "gs": "gcs", "az": "azure"}
_REFUSAL = re.compile(r"status code: (?!408|429)[34]\d\d|redirect without LOCATION|invalid path")
_EXPLANATION = re.compile(r"<Code>(.*?)</Code>\s*<Message>([^<\n]*)")
_UNADDRESSABLE = re.compile(r"(^|/)\.{0,2}(/|$)|[\x00-\x1f\x7f]")
"""What obstore refuses in a key: a level that is empty, `.` or `..`, or a control character."""
_COPY_POLL = 0.2


class ObjectStore(Remote):
    """A bucket. Every read is pinned to the ETag that was listed."""

    has_open_files = False

    def __init__(self, scheme: str, spec: StoreSpec, label: str, stop: Stop) -> None:
        bucket, _, root = spec.url.partition("://")[2].partition("/")
        super().__init__(f"{scheme}://{bucket}", root, label, stop)
        self._library = client("obstore", _EXTRAS[scheme])
        self._errors = client("obstore.exceptions", _EXTRAS[scheme])
        self._scheme, self._bucket, self._spec = scheme, bucket, spec
        with self._translating("connect", transient=False):
            self._client = bucket_client(self._library, scheme, bucket, spec)

    @contextmanager
    def _translating(self, doing: str, *, transient: bool = True) -> Iterator[None]:
        errors = self._errors
        try:
            yield
        except (errors.BaseError, OSError, ValueError) as error:
            text = str(error).partition("\n\nDebug source")[0]
            is_refused = _REFUSAL.search(text) or not isinstance(error, errors.GenericError)
            said = _EXPLANATION.search(text)
            cause = f"{said[2].rstrip('.')} ({said[1]})" if said else text
            if isinstance(error, errors.InvalidPathError):
                cause += ". Rename that object"
            transient &= not is_refused
            raise self.failure(doing, cause, transient=transient) from None

    def _ask(self, doing: str, request: Callable[[], T]) -> T:
        with self._translating(doing):
            return call(request, self.stop)

    def _file(self, meta: dict[str, Any]) -> RemoteFile:
        key, moment = meta["path"], meta["last_modified"].timestamp()
        # A listing of Azure has no quotes around an ETag, and its other answers do.
        version = (meta["e_tag"] or "").strip('"')
        return RemoteFile(self._named(key), meta["size"], moment, moment, version, key, self)

    def _head(self, key: str) -> RemoteFile | None:
        def head() -> RemoteFile | None:
            with suppress(FileNotFoundError):
                return self._file(self._library.head(self._client, key))
            return None

        return self._ask(f"find {key}", head) if key else None

    def stat(self, key: str) -> RemoteFile | None:
        try:
            return self._head(key)
        except Exception as error:
            if not getattr(error, "transient", True):
                self.entries(key)  # The answer to HEAD has no body that tells why.
            raise

    def entries(self, key: str) -> Entries:
        def listing() -> dict[str, Any] | None:
            # One key that obstore cannot spell fails the whole of its listing.
            with suppress(self._errors.InvalidPathError) if self._scheme == "s3" else nullcontext():
                return dict(self._library.list_with_delimiter(self._client, key or None))
            return None

        if (listed := self._ask(f"list {key}/", listing)) is None:
            return self._entries_among_strays(key)
        # Consoles make an empty object that stands for the folder itself.
        files = [self._file(meta) for meta in listed["objects"] if meta["path"] != key]
        return Entries(files, list(listed["common_prefixes"]))

    def _entries_among_strays(self, folder: str) -> Entries:
        prefix = f"{folder}/" if folder else ""
        keys, folders, strays = [], set(), []
        below = self._ask(f"list {prefix}", lambda: keys_below(self._bucket, folder, self._spec))
        for key, size, moment in below:
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if _UNADDRESSABLE.search(name):
                strays.append(RemoteFile(self._named(key), size, moment, moment, "", key, self))
            elif slash:
                folders.add(prefix + name)
            else:
                keys.append(key)
        with ThreadPoolExecutor(8) as pool:  # Arrow tells no ETags.
            files = list(filter(None, pool.map(self._head, keys)))
        return Entries(files, sorted(folders), strays)

    def is_folder(self, path: str) -> bool:
        key = self.key_of(path)

        def has_any() -> bool:
            with suppress(self._errors.InvalidPathError):
                return bool(next(self._library.list(self._client, key or None, chunk_size=1), None))
            return True

        try:
            return self._ask(f"list {key}/", has_any)
        except SourceError as refusal:
            # Reading one object by its name takes no right to list.
            with suppress(SourceError):
                if not refusal.transient and self._head(key):
                    return False
            raise

    def pieces(self, file: RemoteFile) -> Generator[bytes, None, None]:
        """Yield an object's bytes, unpacked if it is stored with a Content-Encoding."""
        if _UNADDRESSABLE.search(file.key):
            cause = "its key has an empty level or a control character. Rename it"
            raise self.failure(f"read {file.name}", cause)
        ranges = self._ranges(file)
        if not (first := next(ranges, None)):
            return
        stored = (piece for piece, _ in chain([first], ranges))
        try:
            yield from content_encoding.decoded(stored, first[1], file.suffix)
        except content_encoding.BrokenBody:
            cause = f"it is not whole, or not {first[1]} as its Content-Encoding says"
            raise self.failure(f"read {file.name}", cause) from None

    def _ranges(self, file: RemoteFile) -> Iterator[tuple[bytes, str]]:
        """Yield stored bytes and their encoding by range, so that no request stays open long."""
        pin = {"if_match": f'"{file.version}"'} if file.version else {}
        for start in range(0, file.size, PIECE_BYTES):
            end = min(start + PIECE_BYTES, file.size)
            with self._translating(f"read {file.name}"):
                try:
                    options = pin | {"range": (start, end)}
                    answer = self._library.get(self._client, file.key, options=options)
                except (self._errors.PreconditionError, FileNotFoundError):
                    raise changed(file.name) from None
                encoding = answer.attributes.get("Content-Encoding", "")
                now, piece = self._file(answer.meta), answer.bytes()
            if (now.version, now.size) != (file.version, file.size):  # Some ignore If-Match.
                raise changed(file.name)
            if len(piece) != end - start:
                raise self.failure(f"read {file.name}", "the transfer broke off", transient=True)
            yield (bytes(piece) if encoding else piece), encoding

    def upload(self, path: str, content: IO[bytes]) -> None:
        key = self.key_of(path)
        self._ask(
            f"write {key}", lambda: self._library.put(self._client, key, content, max_concurrency=4)
        )

    def move(self, file: StoredFile, path: str) -> bool:
        """Copy an object and delete it, as a bucket has no rename."""
        source, target = cast(RemoteFile, file), self.key_of(path)

        def copy() -> bool:
            with suppress(self._errors.AlreadyExistsError):
                if source.size:
                    self._library.copy(self._client, source.key, target, overwrite=False)
                else:  # S3 copies no empty part.
                    self._library.put(self._client, target, b"", mode="create")
                return True
            return False

        if self.stat(target) or not self._ask(f"copy {file.name} to {path}", copy):
            return False
        try:
            self._require_whole_copy(source, target)
        except SourceError:
            self._take_back(source, target)
            raise
        if not self._delete_unchanged(source):  # The copy may be of a version that is not loaded.
            self._take_back(source, target)
            raise changed(file.name)
        return True

    def _take_back(self, source: RemoteFile, target: str) -> None:
        if self.stat(source.key):
            self._delete(target)

    def _require_whole_copy(self, source: RemoteFile, target: str) -> None:
        """Wait for the copy. Azure answers early, and a blob has its size before its bytes."""
        deadline = time.monotonic() + self._spec.timeout.total_seconds()
        while self._is_as_listed(source):
            copy = self.stat(target)
            is_alike = copy and copy.size == source.size
            if copy and is_alike and (self._scheme != "az" or self._are_equal(copy, source)):
                return
            if time.monotonic() > deadline:
                cause = "the copy is not whole, so the original stays"
                raise self.failure(f"copy {source.name}", cause, transient=True)
            self.stop.sleep(_COPY_POLL)
        raise changed(source.name)

    def _are_equal(self, *files: RemoteFile) -> bool:
        def digest(file: RemoteFile) -> bytes:
            hashed = hashlib.sha256()
            for piece, _ in self._ranges(file):
                self.stop.check()
                hashed.update(piece)
            return hashed.digest()

        return len({digest(file) for file in files}) == 1

    def remove(self, file: StoredFile) -> None:
        if not self._delete_unchanged(cast(RemoteFile, file)):
            raise changed(file.name)

    def _delete_unchanged(self, file: RemoteFile) -> bool:
        """Delete an object, unless it has been overwritten."""
        if not self._is_as_listed(file):
            return False
        if self._scheme == "gs":
            return self._ask(f"remove {file.name}", lambda: self._delete_generation(file))
        status = call(lambda: self._delete_if_match(file), self.stop)
        if status in (200, 202, 204, 404, 412):
            return status != 412
        if not self._is_as_listed(file):
            return False
        self._delete(file.key)
        return True

    def _delete_generation(self, file: RemoteFile) -> bool:
        """Delete on GCS, whose condition is not an ETag but a generation, which no listing has."""
        try:
            now = self._library.head(self._client, file.key)
            if self._file(now).version != file.version:
                return False
            pin = {"x-goog-if-generation-match": now["version"]} if now["version"] else {}
            pinned = bucket_client(self._library, "gs", self._bucket, self._spec, **pin)
            self._library.delete(pinned, file.key)
        except (self._errors.PreconditionError, FileNotFoundError):
            return False
        return True

    def _delete_if_match(self, file: RemoteFile) -> int | None:
        """Return the status of a conditional DELETE, which obstore cannot send, or else None."""
        if self._spec.anonymous or not file.version:
            return None
        with suppress(self._errors.BaseError, OSError, ValueError):  # Its words hold the signature.
            return requests.delete(
                self._url_to_delete(file.key),
                headers={"If-Match": f'"{file.version}"'},
                auth=lambda request: request,  # or ~/.netrc would add a second login
                timeout=self._spec.timeout.total_seconds(),
            ).status_code
        return None

    def _url_to_delete(self, key: str) -> str:
        config = self._client.config
        if "sas_key" not in config or any(name.startswith("use_") for name in config):
            return str(self._library.sign(self._client, "DELETE", key, dt.timedelta(minutes=5)))
        server = config.get("endpoint") or f"https://{config['account_name']}.blob.core.windows.net"
        return f"{server.rstrip('/')}/{self._bucket}/{quote(key)}?{config['sas_key'].lstrip('?')}"

    def _is_as_listed(self, file: RemoteFile) -> bool:
        now = self.stat(file.key)
        return bool(now and (now.version, now.size) == (file.version, file.size))

    def _delete(self, key: str) -> None:
        self._ask(f"remove {key}", lambda: self._library.delete(self._client, key))
