"""What a caller asks of Calibrant."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from calibrant.errors import Invalid, Place
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise

TRUST = "trust"
# The fields of a request that hold asks.
ASK_FIELDS = (*KINDS, TRUST)


class Ask(NamedTuple):
    kind: type[Promise]
    level: float


class Asks(NamedTuple):
    promises: tuple[Ask, ...] = ()
    trust: bool = False

    def __bool__(self) -> bool:
        return bool(self.promises or self.trust)


def every_ask(levels_of: Callable[[type[Promise]], tuple[float, ...]]) -> list[Ask]:
    """Each kind of promise at each of the levels given for it."""
    return [Ask(kind, level) for kind in KINDS.values() for level in levels_of(kind)]


def read_asks(given: Mapping[str, Any], places: Mapping[str, Place] | None = None) -> Asks:
    """From values by field, where None is no ask. `places` say where each stood, for an error."""

    def refusal(name: str, rule: str) -> Invalid:
        return Invalid.at(places[name] if places else (), f"{name} {rule}")

    promises = []
    for name, kind in KINDS.items():
        level = given.get(name)
        if level is None:
            continue
        if not isinstance(level, float | np.floating) or not 0 < level < 1:
            raise refusal(name, "must be a number above 0 and below 1, such as 0.9 for 90%")
        promises.append(Ask(kind, level if type(level) is float else float(str(level))))
    trust = given.get(TRUST)
    if trust is not None and type(trust) is not bool:
        raise refusal(TRUST, "must be true or false")
    return Asks(tuple(promises), bool(trust))
