"""Content encodings, undone within a limit."""

import asyncio
import gzip
import io
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ENCODINGS = ("identity", "gzip", "x-gzip", "zstd")
# Up to this size, the work is too little to be worth another thread.
SMALL_BODY = 512 << 10
# One for all large bodies, so that the memory of only one is in the making.
large_bodies = ThreadPoolExecutor(1, "large-body")


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    """The content of all its members or frames, cut one byte past the limit. Raises ValueError."""
    if encoding == "identity":
        return body
    packed = io.BytesIO(body)
    try:
        with zstd.ZstdFile(packed) if encoding == "zstd" else gzip.GzipFile(fileobj=packed) as file:
            return file.read(limit + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise ValueError(f"the body is not whole {encoding[:20]}") from None


async def decompress_aside(body: bytes, encoding: str, limit: int) -> bytes:
    """As `decompress`, without holding up the event loop."""
    if len(body) <= SMALL_BODY:
        content = decompress(body, encoding, min(limit, SMALL_BODY))
        if len(content) <= SMALL_BODY:
            return content
    return await asyncio.get_running_loop().run_in_executor(large_bodies, decompress, body, encoding, limit)
