"""What buckets do that MinIO and Azurite do not, by a server that speaks a little of each."""

import base64
import gzip
import hashlib
import http.server
import os
import threading
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from etl_assets.errors import EtlError
from etl_assets.stores.locations import located
from tests.feeds.drops import drop_table, in_stores, values

KEYS = {
    "s3": {"access_key": "stated", "secret_key": "stated-secret"},
    "gs": {"token": "stated-token"},
    "az": {"account": "stated", "token": "sv=2021-08-06&sig=stated-signature"},
}


class Objects(http.server.BaseHTTPRequestHandler):
    """Serves `server.objects`. `server.before` may act on a request first."""

    def parse_request(self):
        is_fine = super().parse_request()
        url = urlsplit(self.path)
        self.key, self.query = unquote(url.path).partition("/b/")[2], dict(parse_qsl(url.query))
        self.server.requests.append(self)
        self.server.before(self)
        return is_fine

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def tag(self, key):
        return f'"{hashlib.sha256(self.server.objects[key]).hexdigest()[:9]}"'

    def generation(self):
        return str(int(self.tag(self.key).strip('"'), 16))

    def do_GET(self):
        if "list-type" in self.query:
            return self.answer(200, self.listing()) if self.server.may_list else self.answer(403)
        if (body := self.server.objects.get(self.key)) is None:
            return self.answer(404)
        headers = {"ETag": self.tag(self.key), "Last_Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        headers["x_goog_generation"] = self.generation()
        if body.startswith(b"\x1f\x8b"):
            if "gzip" not in self.headers.get("Accept-Encoding", ""):  # GCS's transcoding
                return self.answer(200, gzip.decompress(body))
            headers["Content_Encoding"] = "gzip"
        if "Range" not in self.headers:
            return self.answer(200, body, **headers)
        return self.answer(
            206, body, Content_Range=f"bytes 0-{len(body) - 1}/{len(body)}", **headers
        )

    do_HEAD = do_GET

    def listing(self):
        prefix, entries = self.query.get("prefix", ""), {}
        for key, body in sorted(self.server.objects.items()):
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and "delimiter" in self.query:
                entries[name] = f"<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>"
            elif key.startswith(prefix):
                entries[key] = (
                    f"<Contents><Key>{key}</Key><Size>{len(body)}</Size><ETag>{self.tag(key)}</ETag>"
                    "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                )
        return f"<ListBucketResult>{''.join(entries.values())}</ListBucketResult>".encode()

    def do_PUT(self):
        """Azure's copy, which is still pending."""
        self.server.objects[self.key] = self.server.pending
        self.answer(202, x_ms_copy_status="pending")

    def do_DELETE(self):
        if self.headers.get("If-Match", self.tag(self.key)) != self.tag(self.key):
            return self.answer(412)
        if self.headers.get("x-goog-if-generation-match", self.generation()) != self.generation():
            return self.answer(412)
        del self.server.objects[self.key]
        return self.answer(202)

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Objects) as server:
        server.objects, server.requests, server.may_list = {"in/a.csv": b"v\n1\n"}, [], True
        server.before = lambda request: None
        server.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def define(site, bucket, scheme, path="a.csv", **keys):
    store = {"url": f"{scheme}://b/in", "endpoint": bucket.endpoint} | KEYS[scheme] | keys
    table = {"source": {"csv": path, "store": "far"}, "columns": {"v": "integer"}}
    site.define(stores={"far": store}, tables={"t": table})


@pytest.mark.parametrize("scheme", KEYS)
def test_what_a_store_states_beats_the_environment(site, bucket, scheme, monkeypatch):
    ambient = {
        "AWS_ENDPOINT_URL_S3": f"{bucket.endpoint}/ambient",
        "AWS_SESSION_TOKEN": "ambient",
        "AWS_SKIP_SIGNATURE": "true",
        "GOOGLE_SERVICE_ACCOUNT": str(site.folder / "ambient.json"),
        "GOOGLE_SKIP_SIGNATURE": "true",
        "AZURE_STORAGE_TOKEN": "ambient",
        "AZURE_STORAGE_ACCOUNT_KEY": base64.b64encode(b"ambient").decode(),
        "AZURE_STORAGE_USE_EMULATOR": "true",
        "AZURITE_BLOB_STORAGE_URL": f"{bucket.endpoint}/ambient",
    }
    for pair in ambient.items():
        monkeypatch.setenv(*pair)
    define(site, bucket, scheme)
    with located(site.project, "far", "") as (far, _):
        assert far.list("a.csv")
    (sent,) = (f"{request.path} {request.headers}" for request in bucket.requests)
    assert "stated" in sent and "ambient" not in sent and "SharedKey" not in sent
    assert os.popen("printenv AWS_SESSION_TOKEN AZURE_STORAGE_TOKEN").read() == "ambient\n" * 2


def test_one_named_object_takes_no_right_to_list(site, db, bucket):
    bucket.may_list = False
    define(site, bucket, "s3")
    site.publish()
    assert values(db) == [1]


def test_a_key_with_an_empty_level_stops_only_a_table_that_would_read_it(site, db, bucket):
    bucket.objects |= {"in//notes.txt": b"?", "in/x/b.csv": b"v\n2\n", "in/x//notes.txt": b"?"}
    for path, rows in (("*.csv", [1]), ("**/*.csv", [1, 2])):
        define(site, bucket, "s3", path)
        site.publish()
        assert values(db) == rows
    bucket.objects["in/x//c.csv"] = b"v\n3\n"
    for path in ("**/*.csv", "x"):
        define(site, bucket, "s3", path)
        with pytest.raises(EtlError, match=r"cannot read x//.*Rename it"):
            site.publish()


def test_an_object_stored_with_gzip_encoding_is_read(site, db, bucket):
    bucket.objects = dict.fromkeys(["in/a.csv", "in/a.csv.gz"], gzip.compress(b"v\n1\n2\n"))
    for path in ("a.csv", "a.csv.gz"):
        define(site, bucket, "gs", path)
        assert site.publish().load.written == 2


@pytest.mark.parametrize("pending", [b"", b"\0\0\0\0"])
def test_an_original_stays_until_its_copy_is_whole(site, bucket, pending):
    def finish(request):
        looks = [each for each in bucket.requests if (each.command, each.key) == ("HEAD", "in/b")]
        if len(looks) == 4:
            assert "in/a.csv" in bucket.objects
            bucket.objects["in/b"] = b"v\n1\n"

    bucket.pending, bucket.before = pending, finish
    define(site, bucket, "az", token=None, secret_key=base64.b64encode(b"key").decode())
    with located(site.project, "far", "") as (far, _):
        assert far.move(far.list("a.csv")[0], "b")
    assert bucket.objects == {"in/b": b"v\n1\n"}


@pytest.mark.parametrize("login", ["s3", "gs", "az", "az with a key"])
def test_an_object_that_is_overwritten_just_before_its_delete_stays(site, bucket, login):
    def overwrite(request):
        if request.command == "DELETE":
            bucket.objects["in/a.csv"] = b"v\n2\n"

    bucket.before = overwrite
    key = {"token": None, "secret_key": base64.b64encode(b"key").decode()}
    define(site, bucket, login[:2], **(key if "key" in login else {}))
    with located(site.project, "far", "") as (far, _):
        with pytest.raises(EtlError, match="changed"):
            far.remove(far.stat("in/a.csv"))
        assert bucket.objects == {"in/a.csv": b"v\n2\n"}
        far.remove(far.stat("in/a.csv"))
    assert not bucket.objects


@pytest.mark.parametrize("reread", [True, False])
@in_stores("sftp")
def test_a_correction_that_keeps_its_size_and_time_is_loaded(site, db, store, reread):
    table = drop_table(source={"store": "far"})
    site.define(stores={"far": store.entry | {"reread": reread}}, tables={"t": table})
    for content in ("v\n1\n", "v\n2\n"):
        store.put("s_1.csv", content)
        os.utime(store.path / "s_1.csv", (1e9, 1e9))
        site.publish()
    assert values(db) == ([2] if reread else [1])
