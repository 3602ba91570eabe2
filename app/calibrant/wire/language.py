"""Language tags."""

import re
from functools import lru_cache

UNDETERMINED = "und"
_TOO_LONG_FOR_TAG = 64
_TAG = re.compile(r"[a-z]{2,16}(-[a-z0-9]{1,8}){0,4}")


def normal_tag(value: object) -> str | None:
    """`de_DE` gives `de-de`; what is no tag gives None."""
    if not isinstance(value, str) or len(value) >= _TOO_LONG_FOR_TAG:
        return None
    return _normal_tag(value)


@lru_cache(maxsize=256)
def _normal_tag(value: str) -> str | None:
    tag = value.strip().lower().replace("_", "-")
    return tag if _TAG.fullmatch(tag) else None


def fallbacks(tag: str) -> list[str]:
    """`zh-hant-tw`, then `zh-hant`, then `zh`."""
    parts = tag.split("-")
    return ["-".join(parts[:length]) for length in range(len(parts), 0, -1)]
