"""A group: the answers that share one scaling and one set of promises."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import History, ScalingSpec
from calibrant.promises.arrays import Calibrated, Ruling
from calibrant.promises.asks import Ask
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise, Threshold
from calibrant.stats.arrays import Floats, Ints
from calibrant.stats.scaling import Scaling, Temperature, Terms
from calibrant.wire.served import Grant, Note, Scope

_NEVER_MADE = {kind: kind() for kind in KINDS.values()}


@dataclass(frozen=True, eq=False)
class Group:
    """`promises` holds those that were fitted, by their kind, on this many `items`.

    `digest` is the same for every group that answers the same, in whichever file and under whichever name. What labels
    have shown of a group is kept under it. A fitted one `serves` pairs of a question's key and a language, and has a
    `history` if a job fitted it.
    """

    name: str
    scope: Scope
    digest: str
    promises: Mapping[type[Promise], Promise]
    items: int = 0
    serves: frozenset[tuple[str, str]] = frozenset()
    history: History | None = None

    def promise(self, kind: type[Promise]) -> Promise:
        return self.promises.get(kind) or _NEVER_MADE[kind]

    def threshold_for(self, ask: Ask) -> Threshold | None:
        return self.promise(ask.kind).threshold_for(ask.level)


class Route(NamedTuple):
    """What a calibration does with some traffic. With no `group` it promises nothing, and `note` says why.

    An ask for one of the kinds in `silent_on` gets neither fields nor a note. `suspended` holds, for each kind that is,
    the thresholds to serve by meanwhile.
    """

    scaling: Scaling | Temperature | None = None
    group: Group | None = None
    note: Note | None = None
    silent_on: tuple[type[Promise], ...] = ()
    suspended: tuple[Promise, ...] = ()

    def calibrate(self, raw: Floats, raw_top: Ints, ordered: int) -> Calibrated:
        """For answers (n, k) whose first `ordered` options are steps of a scale."""
        # JevOss's sets are not runs of steps.
        makes_runs = self.group is not None and self.group.scope != "imported"
        return Calibrated.of(self.scaling, raw, raw_top, ordered if makes_runs else 0)

    def decide(self, answers: Calibrated, ask: Ask) -> Ruling:
        if ask.kind in self.silent_on:
            return Ruling(Grant(ask.level, made=False))
        promise = self.group.promise(ask.kind) if self.group else _NEVER_MADE[ask.kind]
        if meanwhile := self.meanwhile(ask):
            return promise.decide_suspended(answers, ask.level, meanwhile)
        return promise.decide(answers, ask.level)

    def meanwhile(self, ask: Ask) -> Promise | None:
        return next((promise for promise in self.suspended if type(promise) is ask.kind), None)


def scaling_from(spec: ScalingSpec) -> Scaling:
    terms = Terms(
        floors=np.array(spec.floors),
        lead=spec.lead,
        confusion=None if spec.confusion is None else np.array(spec.confusion),
        bias=None if spec.bias is None else np.array(spec.bias),
    )
    return Scaling(terms, np.array(spec.weights), spec.reorder)
