"""What stands around an author's text: HTML, quoted mail and embedded files."""

import re

_OPENS_WITHIN = 1000
_BODY_WITHIN = 200_000

MARKUP = re.compile(
    r"""<(?: (style|script|head)\b (?: [^<]++ | <(?!/\1) )*+
           | !-- (?: [^-]++ | -(?!->) )*+
           | [a-z/!?] [^<>]*+ > )""",
    re.IGNORECASE | re.VERBOSE,
)
DATA_URL = re.compile(r"data:\w+/[\w.+-]+[;,]")
_QUOTED_LINE = re.compile(r"^>.*", re.MULTILINE)


def body_start(text: str) -> int:
    """A mail's styles alone can be longer than all that is read."""
    is_page = text[:_OPENS_WITHIN].lstrip().startswith("<")
    return max(text.find("<body", 0, _BODY_WITHIN), 0) if is_page else 0


def unquoted(text: str) -> str:
    """Without quoted lines, unless it has no others."""
    if ">" not in text:
        return text
    return _QUOTED_LINE.sub("", text).strip() or text
