"""Points in time, as people write them."""

import re
import time
from datetime import UTC, datetime

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(?P<amount>[0-9]{1,9}(?:\.[0-9]{1,9})?) ?(?P<unit>[smhdw])")
# The plus sign of a zone arrives as a space in a query string.
_SPACE_BEFORE_ZONE = re.compile(r"(?<=:\d\d) (?=\d\d:\d\d$)")


def read_moment(text: str) -> float:
    """Seconds since 1970, from a date, a time (UTC unless it has a zone), or an age such as 7d. Raises ValueError."""
    text = text.strip()
    if age := _AGE.fullmatch(text):
        return time.time() - float(age["amount"]) * _SECONDS[age["unit"]]
    try:
        moment = datetime.fromisoformat(_SPACE_BEFORE_ZONE.sub("+", text))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("write a date (2027-01-31), a time (2027-01-31T09:00Z) or an age (90d, 12h)") from None


def written(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC)
