"""Keyed hashes of whole columns."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.sources.typed import as_text

_BLOCK, _DIGITS = 64, 64


def hashed(values: pa.Array, key: bytes, *, keeps_hashes: bool = False) -> pa.Array:
    """Give the hex HMAC-SHA-256 of each value's text. Each distinct value is hashed once.

    With `keeps_hashes`, a value that has the form of such a hash stays as it is.
    """
    texts = as_text.text_of(as_text.plain(values))
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary
    digits = pa.py_buffer(_digests(distinct.view(pa.binary()).to_pylist(), key).hex().encode())
    offsets = pa.py_buffer(np.arange(len(distinct) + 1, dtype=np.int32) * _DIGITS)
    hashes = pa.Array.from_buffers(pa.string(), len(distinct), [None, offsets, digits])
    if keeps_hashes:
        hashes = pc.if_else(_is_hash(distinct), distinct, hashes)
    return hashes.take(encoded.indices)


def has_hashes(values: pa.Array) -> bool:
    """Whether any of these values has the form of a hash."""
    return bool(pc.any(_is_hash(as_text.text_of(as_text.plain(values)))).as_py())


def _is_hash(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(texts, f"^[0-9a-f]{{{_DIGITS}}}$")


def hash_of(text: str, key: bytes) -> str:
    return _digests([text.encode()], key).hex()


def _digests(texts: list[bytes], key: bytes) -> bytes:
    """Follow RFC 2104. The module `hmac` would hash the key's two blocks again for each text."""
    key = (hashlib.sha256(key).digest() if len(key) > _BLOCK else key).ljust(_BLOCK, b"\0")
    new_inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in key)).copy
    new_outer = hashlib.sha256(bytes(byte ^ 0x5C for byte in key)).copy
    digests = bytearray()
    for text in texts:
        inner, outer = new_inner(), new_outer()
        inner.update(text)
        outer.update(inner.digest())
        digests += outer.digest()
    return bytes(digests)
