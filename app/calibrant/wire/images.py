"""The official SDK stands an image in the state or the instructions under a name that is new on every call."""

import re

_NAME = re.compile(rb"<image:[0-9a-f]{32}>")
_NAMELESS = b"<image>"


def without_image_names(text: bytes) -> bytes:
    return _NAME.sub(_NAMELESS, text) if b"<image:" in text else text


def mentions_image(text: bytes) -> bool:
    return _NAMELESS in without_image_names(text)
