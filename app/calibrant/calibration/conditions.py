"""The conditions on which some traffic is served: all that can be settled before its probabilities are seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from calibrant.calibration.groups import Route
from calibrant.promises.asks import Ask
from calibrant.stats.arrays import Floats
from calibrant.wire.served import Grant, Note, Scope


@dataclass(frozen=True, slots=True, eq=False)
class Conditions:
    """`grants` are by the key of their topic. `thresholds` has one for each of the `asks` that have a say."""

    route: Route
    grants: Mapping[str, Grant]
    asks: tuple[Ask, ...]
    thresholds: tuple[float | Floats, ...]
    note: Note | None
    group: str | None
    scope: Scope | None
    mark: str | None
    without_text: "Conditions | None"

    @classmethod
    def of(cls, route: Route, asks: Sequence[Ask]) -> Self:
        offers = route.offers(asks)
        heard = {ask: offer for ask, offer in offers.items() if ask.kind not in route.silent_on}
        note = route.note
        if note is None and not all(offer.grant.made for offer in heard.values()):
            note = "suspended" if any(map(route.meanwhile, heard)) else "level_not_fitted"
        group = route.group
        return cls(
            route=route,
            grants={ask.topic.key: offer.grant for ask, offer in offers.items()},
            asks=tuple(heard),
            thresholds=tuple(offer.threshold for offer in heard.values()),
            note=note,
            group=group.name if group else None,
            scope=group.scope if group else None,
            mark=group.mark if group else None,
            without_text=cls.of(route.without_text, asks) if route.without_text else None,
        )
