"""What every kind of promise can do. The service, the fit, reports, alarms and simulations use nothing else."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

from calibrant.promises.arrays import Calibrated, Fate, Ranked, Ruling, Tally
from calibrant.stats.arrays import Floats, Ints
from calibrant.wire.jsontext import Json, plain
from calibrant.wire.served import Grant, Served

# Levels this near are the same level.
_ROUNDING = 1e-12


class Threshold(NamedTuple):
    level: float
    value: float


class Withheld(NamedTuple):
    """What a threshold keeps from automation, for each cut of its group's error bound from the loosest on.

    Both are shares of what the cut would automate: the `answers`, and the `errors` among them that no other option's
    threshold can claim. Zeros at the end are left off.
    """

    answers: Sequence[float] = ()
    errors: Sequence[float] = ()


class Offer(NamedTuple):
    """What a group has for one ask: the reply, and the threshold to serve by. That may be one (k,) for each option."""

    grant: Grant
    threshold: float | Floats
    withheld: Withheld | None = None


class Topic(NamedTuple):
    """What a promise is about: its kind, and for some kinds an option's position."""

    kind: type["Promise"]
    option: int | None = None

    @property
    def key(self) -> str:
        """What the log and suspensions know it by."""
        return self.kind.name if self.option is None else f"{self.kind.name}:{self.option}"

    def title(self, options: Sequence[str]) -> str:
        return self.kind.name if self.option is None else f"{self.kind.name} of {plain(options[self.option])!r}"


class Words(NamedTuple):
    """How a kind of promise is named and explained to users.

    `title` heads a column, `benefit` is what traffic would lose without the promise, and `signal` labels its alarm and
    names its gauge. `example` is a usual level. `answer_fields` gives the type and the meaning of each field that an
    answer gains.
    """

    title: str
    benefit: str
    signal: str
    gauge_help: str
    ask_help: str
    example: float
    answer_fields: Mapping[str, tuple[object, str | None]]


class Promise(ABC):
    """One kind of promise, with the thresholds that one group has for it. With none, it is never made."""

    # Its field in a request, in an answer and in a calibration file.
    name: ClassVar[str]
    words: ClassVar[Words]
    # Whether it means anything as an average over several questions.
    holds_when_pooled: ClassVar[bool]
    # Whether it lets answers go unseen. Such a promise stops when any of its group's fails, or an operator says so.
    automates: ClassVar[bool]
    # Whether it is about the answers whose truth is one option. Only labels say which answers those are.
    is_about_option: ClassVar[bool] = False
    # The threshold that leaves everything to a person.
    closed: ClassVar[float]
    # The levels that `fit` prints, and that reports measure.
    printed_levels: ClassVar[tuple[float, ...]]
    reported_levels: ClassVar[tuple[float, ...]]
    # The level at which it is watched on answers that did not ask for it, if it is.
    usual_level: ClassVar[float | None] = None

    def __init__(self, by_level: Mapping[float, float] | None = None, option: int | None = None) -> None:
        self.topic = Topic(type(self), option)
        self.thresholds = sorted(map(Threshold._make, (by_level or {}).items()))
        self.strictest_first = sorted(self.thresholds, key=lambda threshold: self.failure_rate(threshold.level))
        self._failure_rates = [self.failure_rate(threshold.level) for threshold in self.strictest_first]

    def threshold_for(self, asked: float) -> Threshold | None:
        """That of the loosest fitted level which is at least as strict as the one asked for."""
        strict_enough = bisect_right(self._failure_rates, self.failure_rate(asked) + _ROUNDING)
        return self.strictest_first[strict_enough - 1] if strict_enough else None

    @abstractmethod
    def offer(self, asked: float, beside: Sequence[Offer] = ()) -> Offer:
        """`beside` are the offers for the same answers that withhold some of them from automation."""

    @classmethod
    def without_labels(cls, option: int | None) -> Self:
        """As a fit would make it from no labels."""
        return cls(option=option)

    def rests_on(self, items: int) -> float:
        """How many of its group's items it was fitted on."""
        return items

    @classmethod
    def while_suspended(cls, since_failure: Ranked) -> dict[float, float]:
        """Thresholds to serve by, with no promise made, given the labels since it failed. By default, none."""
        return {}

    def offer_suspended(self, asked: float, meanwhile: "Promise") -> Offer:
        """Never bolder than either. A lower threshold is the more cautious for any kind that serves meanwhile."""
        own = self.threshold_for(asked)
        supported = meanwhile.threshold_for(asked)
        return Offer(Grant(asked, made=False), min(own.value, supported.value) if own and supported else self.closed)

    @classmethod
    def level_reached(cls, failure_rate: float) -> float:
        """A level is a failure rate or its complement, so the same step leads back."""
        return cls.failure_rate(failure_rate)

    @staticmethod
    @abstractmethod
    def failure_rate(level: float) -> float:
        """The share of answers that may fail a promise at this level."""

    @staticmethod
    @abstractmethod
    def statistic(answers: Calibrated, gold: Ints) -> Floats:
        """For each labelled answer (n,), the number that thresholds are fitted on."""

    @classmethod
    @abstractmethod
    def fit(cls, held_out: Ranked, final: Ranked, risk: float, options: int = 0, option: int | None = None) -> Self:
        """Thresholds that hold twice: under scalings that never saw an answer's own label, and under the final one.

        The second check catches what the first cannot: rounded answers tie in the final scaling and are served all or
        none, while across folds they scatter and a threshold could take part of them. `risk` is the chance that may be
        taken of a bound being false. `options` is their number, where all answers are to one question.
        """

    @staticmethod
    @abstractmethod
    def rule(answers: Calibrated, threshold: float | Floats, option: int | None) -> Ruling:
        """`threshold` is an offer's, or a row (n, 1) or (n, k) for each answer."""

    @staticmethod
    @abstractmethod
    def judge(fate: Fate, option: int | None) -> Tally:
        """Hold the promise against the labels."""

    @staticmethod
    @abstractmethod
    def write(body: Json, served: Served, grant: Grant, option: int | None) -> None:
        """Add the promise's fields to an answer."""

    @abstractmethod
    def outlook(self, threshold: Threshold, held_out: Ranked, set_size: float | None) -> str:
        """What to expect of a fitted level, in a few characters. `set_size` is the mean, if it makes sets."""

    @abstractmethod
    def shortfall(self, level: float, held_out: Ranked) -> str:
        """Why a level was not fitted, in a few characters."""
