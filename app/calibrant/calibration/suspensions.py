"""Suspensions: promises that are not being made, because labels show that they fail or an operator said so."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from calibrant.calibration.groups import Group
from calibrant.calibration.lookup import Calibrator
from calibrant.promises.kinds import KINDS, topic_of
from calibrant.promises.promise import Promise, Topic


class Details(BaseModel, frozen=True):
    """By evidence: when the failure began, the newest decision that showed it, and the thresholds to serve by.

    Both: the pairs of a question's key and a language that the group served, and its segment.
    """

    since: float = 0
    through: float = 0
    meanwhile: dict[float, float] = {}
    serves: list[tuple[str, str]] = []
    segment: str | None = None


class Suspension(NamedTuple):
    """One by evidence is of the group with this `digest`, and `promise` is the key of a topic.

    One by hand with no `group` is of all.
    """

    id: int
    created_at: float
    origin: Literal["hand", "evidence"]
    group: str | None
    digest: str | None
    promise: str | None
    reason: str
    details: Details

    def applies_to(self, group: Group) -> bool:
        # A later fit may divide the same traffic among groups of other names.
        has_segment = self.details.segment is None or group.serves_segment(self.details.segment)
        shares_traffic = has_segment and not group.serves.isdisjoint(self.details.serves)
        if self.digest:
            return self.digest == group.digest or (shares_traffic and group.was_reasked_before(self.details.since))
        return self.group in (None, group.name) or shares_traffic


def under(calibrator: Calibrator, suspensions: Iterable[Suspension]) -> Calibrator:
    """Whatever is suspended in a group, nothing in it is automated.

    A promise about all of its answers that fails also stops those about one option, whose own labels are far fewer.
    """
    automating = {Topic(kind): kind() for kind in KINDS.values() if kind.automates}
    stopped: dict[str, dict[Topic, Promise]] = {}
    for suspension in suspensions:
        for group in filter(suspension.applies_to, calibrator.groups.values()):
            own = stopped.setdefault(group.name, dict(automating))
            topic = topic_of(suspension.promise or "")
            is_own = suspension.digest == group.digest
            if topic and not is_own:
                # Another model's failure says nothing of how wide these sets should be.
                own |= {each: each.kind(option=each.option) for each in group.promises if each not in own}
            elif topic:
                own[topic] = topic.kind(suspension.details.meanwhile, topic.option)
            if topic and topic.option is None:
                own |= {each: each.kind(option=each.option) for each in group.promises if each.option is not None}
    return calibrator.suspending({name: tuple(promises.values()) for name, promises in stopped.items()})
