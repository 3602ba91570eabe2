"""What calibrations do to labelled answers, one value an answer. Reports, alarms and comparisons all start here."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.calibration.groups import Group, Route
from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.columns import Block, Evidence
from calibrant.promises.arrays import Calibrated, Tally
from calibrant.promises.asks import Ask, asks_behind
from calibrant.stats.arrays import Bools, Floats, Ints, positions_by
from calibrant.stats.metrics import Losses
from calibrant.stats.scaling import served
from calibrant.wire.questions import YES

# Given the id of the calibration that served an answer, or 0.
CalibratorById = Callable[[int], Calibrator]

_NO_GROUP = -1


class Treated(NamedTuple):
    """A block of answers that one calibration treats alike, and what it makes of them."""

    block: Block
    calibrator: Calibrator
    model: str
    route: Route
    calibrated: Calibrated


@dataclass(frozen=True)
class View:
    """The answers (n,) under one set of probabilities. `on_yes` means something only for a noul."""

    losses: Losses
    top: Ints
    on_yes: Floats

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(Losses.empty(count), np.zeros(count, np.int64), np.zeros(count))

    def put(self, block: Block, calibrated: Calibrated) -> None:
        self.losses.put(block.at, block.losses(calibrated))
        self.top[block.at] = calibrated.top
        if block.width > YES:
            self.on_yes[block.at] = calibrated.probabilities[:, YES]


@dataclass(frozen=True)
class Outcomes:
    """How one ask would go for each answer (n,).

    `made` says whether the promise is made, `about` whether the answer counts towards its rate, and `failed` whether it
    counts against it. `set_size` is 0 where there is no set.
    """

    made: Bools
    about: Bools
    failed: Bools
    set_size: NDArray[np.int32]

    @classmethod
    def empty(cls, count: int) -> Self:
        made, about, failed = np.zeros((3, count), np.bool_)
        return cls(made, about, failed, np.zeros(count, np.int32))

    @property
    def tally(self) -> Tally:
        return Tally(self.about, self.failed)

    def put(self, treated: Treated, ask: Ask, beside: Sequence[Ask]) -> None:
        """`beside` are asks of the same requests, which may keep answers from automation."""
        asks = [ask, *beside] if ask.kind.automates else [ask]
        if not treated.route.offers(asks)[ask].grant.made:
            return
        ruling = treated.route.decide(treated.calibrated, *asks)
        at = treated.block.at
        tally = ask.judge(ruling.fate(treated.calibrated.top, treated.block.gold))
        self.made[at] = True
        self.about[at] = tally.about
        self.failed[at] = tally.failed
        if ruling.sets is not None:
            self.set_size[at] = ruling.sets.sum(axis=1)


@dataclass(frozen=True)
class Evaluation:
    """Automation is measured as it would be with the asks `beside` it."""

    evidence: Evidence
    served: View
    outcomes: dict[Ask, Outcomes]
    beside: Sequence[Ask] = ()

    @classmethod
    def empty(cls, evidence: Evidence, asks: Sequence[Ask], beside: Sequence[Ask] = ()) -> Self:
        count = len(evidence)
        return cls(evidence, View.empty(count), {ask: Outcomes.empty(count) for ask in asks}, beside)

    def put(self, treated: Treated) -> None:
        self.served.put(treated.block, treated.calibrated)
        for ask, outcomes in self.outcomes.items():
            outcomes.put(treated, ask, self.beside)


def evaluate(
    evidence: Evidence,
    calibrator_of: CalibratorById,
    asks: Sequence[Ask] = (),
    also: Sequence[Callable[[Treated], None]] = (),
    beside: Sequence[Ask] = (),
) -> Evaluation:
    """As the service would have decided the `asks`. Whatever is in `also` is shown each block on the way."""
    evaluation = Evaluation.empty(evidence, asks, beside)
    for treated in _treat(evidence, calibrator_of):
        evaluation.put(treated)
        for observe in also:
            observe(treated)
    return evaluation


def asks_served(evidence: Evidence, *, only_made: bool = False) -> Counter[Ask]:
    """How many of the answers had each ask, at the level that they got or else asked for."""
    asked: Counter[Ask] = Counter()
    codes, counts = np.unique(evidence.treatment, return_counts=True)
    for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
        grants = evidence.catalogue.treatments[code].grants
        for ask in asks_behind((key, grant) for key, grant in grants if grant.made or not only_made):
            asked[ask] += count
    return asked


def by_group(evidence: Evidence, calibrator: Calibrator) -> Iterator[tuple[Group, Evidence]]:
    """Each group with the answers that it serves."""
    for group, at in positions_by_group(evidence, calibrator):
        yield group, evidence.take(at)


def positions_by_group(evidence: Evidence, calibrator: Calibrator) -> Iterator[tuple[Group, Ints]]:
    """Under one name, an imported key may serve some answers with sets and others without. They come together."""
    code_by_name: dict[str, int] = {}
    codes = np.full(len(evidence), _NO_GROUP)
    for at in positions_by(evidence.traffic):
        if group := calibrator.route(evidence.key_at(at[0])).group:
            codes[at] = code_by_name.setdefault(group.name, len(code_by_name))
    names = list(code_by_name)
    for at in positions_by(codes):
        code = codes[at[0]]
        if code != _NO_GROUP:
            yield calibrator.groups[names[code]], at


def can_judge(evidence: Evidence, group: Group) -> Bools:
    """Which of its answers show how a group does. Text needs words that it has not learnt, or what it made of them."""
    if not group.reads_text:
        return np.ones(len(evidence), np.bool_)
    # A file with no history may have been fitted on any of them.
    is_later = evidence.decided_at > (group.history.through if group.history else np.inf)
    return evidence.marked(group.mark) | (evidence.has_words & is_later)


def judged_by(evidence: Evidence, calibrator: Calibrator) -> Bools:
    """The same for a whole calibration."""
    is_judged = np.ones(len(evidence), np.bool_)
    for group, at in positions_by_group(evidence, calibrator):
        is_judged[at] = can_judge(evidence.take(at), group)
    return is_judged


class _Way(NamedTuple):
    """`is_replayed` says that the group served these answers from words that may not have been logged."""

    calibrator: Calibrator
    model: str
    route: Route
    is_replayed: bool = False

    def treat(self, block: Block) -> Iterator[Treated]:
        route = self.route
        if not (route.scaling and route.lexicon and route.without_text):
            yield self._treated(block, route.calibrate(block.raw, block.top, block.ordered))
        elif self.is_replayed:
            belief = block.logged_belief
            probabilities, top = served(belief, block.top, reorder=route.scaling.reorder)
            yield self._treated(block, Calibrated(probabilities, belief, top, block.ordered))
        else:
            logits, is_understood = route.lexicon.read(block.texts())
            if is_understood.any():
                read = block.only(is_understood)
                yield self._treated(read, route.calibrate(read.raw, read.top, read.ordered, logits[is_understood]))
            if not is_understood.all():
                yield from self._replace(route=route.without_text).treat(block.only(~is_understood))

    def _treated(self, block: Block, calibrated: Calibrated) -> Treated:
        return Treated(block, self.calibrator, self.model, self.route, calibrated)


def _treat(evidence: Evidence, calibrator_of: CalibratorById) -> Iterator[Treated]:
    code_by_way: dict[_Way, int] = {}
    codes = np.zeros(len(evidence), np.int64)

    def code_of(way: _Way) -> int:
        return code_by_way.setdefault(way, len(code_by_way))

    for at in positions_by(evidence.calibration, evidence.traffic):
        calibrator = calibrator_of(int(evidence.calibration[at[0]]))
        traffic = evidence.key_at(at[0])
        route = calibrator.route(traffic)
        codes[at] = code_of(_Way(calibrator, traffic.model, route))
    for way, at in zip(list(code_by_way), positions_by(codes), strict=True):
        if way.route.group and way.route.group.mark:
            codes[at[evidence.take(at).marked(way.route.group.mark)]] = code_of(way._replace(is_replayed=True))
    ways = list(code_by_way)
    for block in evidence.blocks(codes):
        yield from ways[codes[block.at[0]]].treat(block)
