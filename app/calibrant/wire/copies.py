"""Tell when two requests are about the same thing, without keeping it."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from calibrant.wire.images import without_image_names
from calibrant.wire.jsontext import Json, dumps

_DIGEST_BYTES = 10


def fingerprint(state: Any, images: Sequence[bytes] = (), key: bytes = b"") -> str | None:
    """None where there is nothing to compare. Without the `key`, nobody can check a guess at the state against it."""
    if not (state or images):
        return None
    content = dumps(state, sort=True)
    if images:
        content = without_image_names(content)
    digest = blake2b(content, digest_size=_DIGEST_BYTES, key=key)
    for image in images:
        digest.update(blake2b(image).digest())
    return digest.hexdigest()


def images_in(fields: Json) -> list[bytes]:
    """Those that a request or a row holds in a field of their own."""
    return [dumps(fields["images"])] if fields.get("images") else []
