"""A group: the answers that share one set of promises. The segments of a question share its scaling too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import History, LexiconSpec, ProspectSpec, ScalingSpec
from calibrant.promises.arrays import Calibrated, Ruling
from calibrant.promises.asks import Ask
from calibrant.promises.promise import Offer, Promise, Threshold, Topic
from calibrant.stats.arrays import Floats, Ints
from calibrant.stats.lexicon import Lexicon
from calibrant.stats.scaling import Scaling, Temperature, Terms
from calibrant.wire.served import Grant, Note, Scope

_MARK_LENGTH = 8


@dataclass(frozen=True, eq=False)
class Group:
    """`promises` holds those that were fitted, by their topic, on this many `items`.

    `digest` is the same for every group that answers the same, in whichever file and under whichever name. What labels
    have shown of a group is kept under it. A fitted one `serves` pairs of a question's key and a language, and has a
    `history` if a job fitted it. One with a `segment` serves only that part of the traffic, and one with none serves
    all but the `other_segments`. That `is_borrowed` if its thresholds rest on the labels of one of those.
    """

    name: str
    scope: Scope
    digest: str
    promises: Mapping[Topic, Promise]
    items: int = 0
    serves: frozenset[tuple[str, str]] = frozenset()
    history: History | None = None
    reads_text: bool = False
    held_out_accuracy: float | None = None
    keepsakes: tuple[int, ...] = ()
    forecast: Mapping[str, list[ProspectSpec]] | None = None
    segment: str | None = None
    other_segments: frozenset[str] = frozenset()
    is_borrowed: bool = False

    @property
    def mark(self) -> str | None:
        """What the log keeps with each answer of a group that reads text, since it cannot be worked out again."""
        return self.digest[:_MARK_LENGTH] if self.reads_text else None

    def was_reasked_before(self, moment: float) -> bool:
        """Whether it rests on another model's traffic from before then, and so on that traffic not having changed."""
        return bool(self.history and self.history.reasked_from and self.history.reasked_from < moment)

    def serves_segment(self, segment: str) -> bool:
        return segment == self.segment if self.segment else segment not in self.other_segments

    def promise(self, kind: type[Promise], option: int | None = None) -> Promise:
        if found := self.promises.get(Topic(kind, option)):
            return found
        # A file leaves out the options that had no labels.
        has_other_options = kind.is_about_option and any(topic.kind is kind for topic in self.promises)
        return kind.without_labels(option) if has_other_options else kind(option=option)

    def threshold_for(self, ask: Ask) -> Threshold | None:
        return self.promise(ask.kind, ask.option).threshold_for(ask.level)


class Route(NamedTuple):
    """What a calibration does with some traffic. With no `group` it promises nothing, and `note` says why.

    An ask for one of the kinds in `silent_on` gets neither fields nor a note. `suspended` has the thresholds to serve
    by meanwhile, for each topic that is. If the scaling has a lexicon, an answer with no words goes `without_text`.
    """

    scaling: Scaling | Temperature | None = None
    group: Group | None = None
    note: Note | None = None
    silent_on: tuple[type[Promise], ...] = ()
    suspended: tuple[Promise, ...] = ()
    without_text: "Route | None" = None

    @property
    def lexicon(self) -> Lexicon | None:
        return self.scaling.lexicon if self.scaling else None

    def calibrate(self, raw: Floats, raw_top: Ints, ordered: int, from_text: Floats | None = None) -> Calibrated:
        """For answers (n, k) whose first `ordered` options are steps of a scale, with the lexicon's logits (n, k)."""
        # JevOss's sets are not runs of steps.
        makes_runs = self.group is not None and self.group.scope != "imported"
        return Calibrated.of(self.scaling, raw, raw_top, ordered if makes_runs else 0, from_text)

    def offers(self, asks: Sequence[Ask]) -> dict[Ask, Offer]:
        """For asks that must all hold of the same answers. Automation gets what the others leave to it."""
        beside = [self.offer(ask) for ask in asks if ask.kind.is_about_option]
        return {ask: self.offer(ask, beside) for ask in asks}

    def offer(self, ask: Ask, beside: Sequence[Offer] = ()) -> Offer:
        promise = self.group.promise(ask.kind, ask.option) if self.group else ask.kind(option=ask.option)
        if ask.kind in self.silent_on:
            return Offer(Grant(ask.level, made=False), promise.closed)
        if meanwhile := self.meanwhile(ask):
            return promise.offer_suspended(ask.level, meanwhile)
        return promise.offer(ask.level, beside)

    def decide(self, answers: Calibrated, *asks: Ask) -> Ruling:
        """What they all do with the answers."""
        return Ruling.together([ask.rule(answers, offer.threshold) for ask, offer in self.offers(asks).items()])

    def meanwhile(self, ask: Ask) -> Promise | None:
        return next((promise for promise in self.suspended if promise.topic == ask.topic), None)


def scaling_from(spec: ScalingSpec) -> Scaling:
    terms = Terms(
        floors=np.array(spec.floors),
        lead=spec.lead,
        confusion=None if spec.confusion is None else np.array(spec.confusion),
        bias=None if spec.bias is None else np.array(spec.bias),
    )
    return Scaling(terms, np.array(spec.weights), spec.reorder, spec.text.lexicon() if spec.text else None)


def spec_of(scaling: Scaling) -> ScalingSpec:
    terms = scaling.terms
    return ScalingSpec(
        floors=terms.floors.tolist(),
        lead=terms.lead,
        confusion=None if terms.confusion is None else terms.confusion.tolist(),
        bias=None if terms.bias is None else terms.bias.tolist(),
        weights=scaling.weights.tolist(),
        reorder=scaling.reorder,
        text=LexiconSpec.of(scaling.lexicon) if scaling.lexicon else None,
    )
