"""Content encodings, undone within a limit."""

import sys
import zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ENCODINGS = ("identity", "gzip", "x-gzip", "zstd")
# Adding 16 tells zlib to expect gzip's header and trailer.
_GZIP_WBITS = 16 + zlib.MAX_WBITS


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    """The content, cut one byte past the limit. Raises ValueError."""
    if encoding == "identity":
        return body
    stream = zstd.ZstdDecompressor() if encoding == "zstd" else zlib.decompressobj(_GZIP_WBITS)
    try:
        content = stream.decompress(body, limit + 1)
        is_whole = stream.eof and not stream.unused_data
        if is_whole or len(content) > limit:
            return content
    except (zlib.error, zstd.ZstdError):
        pass
    raise ValueError(f"the body is not one whole {encoding[:20]} stream")
