"""Tell when two requests are about the same thing, without keeping it."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from calibrant.wire.jsontext import dumps

# The official SDK stands an image in the state under a name that is new on every call.
_IMAGE_NAME = re.compile(rb"<image:[0-9a-f]{32}>")
_DIGEST_BYTES = 10


def fingerprint(state: Any, images: Sequence[bytes] = (), key: bytes = b"") -> str | None:
    """None where there is nothing to compare. Without the `key`, nobody can check a guess at the state against it."""
    if not (state or images):
        return None
    content = dumps(state, sort=True)
    if images:
        content = _IMAGE_NAME.sub(b"<image>", content)
    digest = blake2b(content, digest_size=_DIGEST_BYTES, key=key)
    for image in images:
        digest.update(blake2b(image).digest())
    return digest.hexdigest()
