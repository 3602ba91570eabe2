"""Suspensions: promises that are not being made, because labels show that they fail or an operator said so."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise


class Details(BaseModel, frozen=True):
    """By evidence: when the failure began, the newest decision that showed it, and the thresholds to serve by.

    By hand: the pairs of a question's key and a language that the group served.
    """

    since: float = 0
    through: float = 0
    meanwhile: dict[float, float] = {}
    serves: list[tuple[str, str]] = []


class Suspension(NamedTuple):
    """One by evidence is of one `promise` of the group with this `digest`. One by hand with no `group` is of all."""

    id: int
    created_at: float
    origin: Literal["hand", "evidence"]
    group: str | None
    digest: str | None
    promise: str | None
    reason: str
    details: Details

    def applies_to(self, group: Group) -> bool:
        if self.digest:
            return self.digest == group.digest
        # A later fit may divide the same traffic among groups of other names.
        return self.group in (None, group.name) or not group.serves.isdisjoint(self.details.serves)


def under(calibrator: Calibrator, suspensions: Iterable[Suspension]) -> Calibrator:
    """Whatever is suspended in a group, nothing in it is automated."""
    automating = {kind: kind() for kind in KINDS.values() if kind.automates}
    stopped: dict[str, dict[type[Promise], Promise]] = {}
    for suspension in suspensions:
        for group in filter(suspension.applies_to, calibrator.groups.values()):
            own = stopped.setdefault(group.name, dict(automating))
            if kind := KINDS.get(suspension.promise or ""):
                own[kind] = kind(suspension.details.meanwhile)
    return calibrator.suspending({name: tuple(promises.values()) for name, promises in stopped.items()})
