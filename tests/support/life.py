"""A helpdesk's life with no I/O: the service's own deciding, counting, monitor and job, night after night.

Each ticket's true probabilities are known, so every group that is ever in force is measured against the truth.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

import numpy as np

from calibrant.calibration.file import read_file
from calibrant.calibration.lookup import Calibrator, calibrator_from
from calibrant.calibration.suspensions import under
from calibrant.deciding.case import Case, Given
from calibrant.deciding.decide import decide
from calibrant.deciding.dispatch import Dispatcher
from calibrant.evidence.collect import collect
from calibrant.evidence.counting import counted
from calibrant.feedback.job_records import Recalibration
from calibrant.feedback.proposing import Situation, propose
from calibrant.feedback.traffic import Demand, Traffic
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.monitoring.checks import check
from calibrant.monitoring.suspending import next_steps
from calibrant.promises.asks import Ask, Asks
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.promises.recall import Recall
from calibrant.stats.arrays import pick
from calibrant.wire.answers import Answer
from calibrant.wire.labelled import LabelledAnswer, Logging, Truth
from calibrant.wire.served import AUTOMATED
from tests.support import writers
from tests.support.rare import RARE, with_share
from tests.support.worlds import World, population, seeded

COVERAGE = 0.9
MAX_ERROR = 0.05
DAY = 86_400
# Right about five times in six, with errors that grow smoothly as more is automated.
USUAL = World(width=3, signal=4.5, noise=0.6, sharpness=1.5, rounded=False)
WORSE = replace(USUAL, noise=4)
_POPULATION = 20_000
_JOB = Recalibration(activate="if-better")


class Ticket(NamedTuple):
    """What a way of labelling may know. `served` holds the record of each of its messages."""

    gold: int
    served: list
    audit: bool

    @property
    def was_wrong(self):
        return self.served[-1].top != self.gold

    @property
    def reached_a_person(self):
        return any(each.turn.lane != AUTOMATED for each in self.served)


class Outcome(NamedTuple):
    label: int
    nights: int = 1
    said: str = "outcome"


def people(ticket, random):
    """Every ticket that a person handled, a day later."""
    return Outcome(ticket.gold) if ticket.reached_a_person else None


@dataclass(frozen=True)
class Scenario:
    """`label` gives a ticket's outcome, or None. `later` is the world from day `change` on."""

    world: World = USUAL
    label: Callable = people
    days: int = 10
    tickets_a_day: int = 250
    # Messages of one ticket, the last the easiest; or copies of one state, with no reference.
    messages: int = 1
    copies: float = 1
    audit_rates: tuple = (0.05,)
    workers: int = 1
    # The model's noise swings by this share through each day.
    rhythm: float = 0
    later: World | None = None
    change: int = 10**9
    last_job: int = 10**9
    window_days: int = 30
    # The level of recall that is asked for the option RARE; and among how many like segments tickets are spread.
    recall: float | None = None
    segments: int = 0

    @property
    def asks(self):
        recall = [Ask(Recall, self.recall, RARE)] if self.recall else []
        return Asks((Ask(Coverage, COVERAGE), Ask(ErrorBound, MAX_ERROR), *recall))

    def traffic(self, world, ticket=0):
        return world.traffic()._replace(segment=f"tenant {ticket % self.segments}" if self.segments else None)


@dataclass
class History:
    """A day at a time: what was truly so of the promises made, and whether any was suspended."""

    coverage: list = field(default_factory=list)
    error: list = field(default_factory=list)
    automated: list = field(default_factory=list)
    recall: list = field(default_factory=list)
    suspended: list = field(default_factory=list)
    reasons: list = field(default_factory=list)

    def bound_broken(self, first_day=0):
        return any(error > MAX_ERROR for error in self.error[first_day:])

    def mean_recall(self):
        promised = [each for each in self.recall if each is not None]
        return np.mean(promised) if promised else np.nan

    def mean_coverage(self, first_day=0):
        promised = [each for each in self.coverage[first_day:] if each is not None]
        return np.mean(promised) if promised else np.nan


class Life:
    def __init__(self, scenario, seed):
        self.scenario = scenario
        self.random = seeded([seed, 11])
        self.file = None
        self.calibrator = Calibrator()
        self.suspensions = []
        self.attempts = {}
        self.labelled = []
        self.history = History()
        self._due = defaultdict(list)
        self._dispatchers = {}
        self._seed = seed
        self._truths = {}

    def run(self):
        for day in range(self.scenario.days):
            self.measure(day)
            self.serve(day)
            self.night(day)
        return self.history

    def world_on(self, day):
        return self.scenario.later if day >= self.scenario.change else self.scenario.world

    def draw(self, world, count):
        """Each ticket's messages (tickets, messages, options), its true probabilities and its label."""
        scenario = self.scenario
        raw, true, gold = world.draw(self.random, count)
        messages = [raw]
        for earlier in range(1, scenario.messages):
            messages.insert(0, _blurred(raw, earlier, self.random))
        if scenario.rhythm:
            swing = scenario.rhythm * (1 + np.sin(np.linspace(0, 2 * np.pi, count)))[:, None]
            messages = [_blurred(each, swing, self.random) for each in messages]
        return np.stack(messages, axis=1), true, gold

    def serve(self, day, tickets=None, start=0.0):
        scenario = self.scenario
        world = self.world_on(day)
        raw, _, golds = self.draw(world, tickets or scenario.tickets_a_day)
        repeats = 1 + self.random.poisson(scenario.copies - 1, len(golds))
        owners = np.repeat(np.arange(len(golds)), repeats * scenario.messages)
        vectors = np.repeat(raw, repeats, axis=0).reshape(len(owners), -1)
        # A ticket's messages come a little apart, among those of others.
        order = np.argsort(owners + 20 * self.random.random(len(owners)) * (len(owners) > len(golds)), kind="stable")
        question = world.question
        answers = [Answer(question, each, each.index(max(each))) for each in vectors[order].tolist()]
        states = world.states(self.random, golds)
        keys = [scenario.traffic(world, ticket) for ticket in range(len(golds))]
        asks = scenario.asks
        cases = [
            Case(world.model, "en", 0, asks, [Given("q", answer)], {}, states[owner], keys[owner].segment)
            for answer, owner in zip(answers, owners[order].tolist(), strict=True)
        ]
        by_ticket = defaultdict(list)
        decided = decide(under(self.calibrator, self.suspensions), cases)
        for at, (owner, case, (served,)) in enumerate(zip(owners[order].tolist(), cases, decided, strict=True)):
            draw = self._dispatcher(day, at).dispatch(case, [served], {})
            by_ticket[owner].append((served, draw, (day + 1 + start) * DAY + at / 100))
        for owner, messages in by_ticket.items():
            self._close(day, f"{day + start}-{owner}", int(golds[owner]), messages, keys[owner], states[owner])

    def night(self, day):
        self.labelled += self._due.pop(day, [])
        oldest = (day + 2 - self.scenario.window_days) * DAY
        self.labelled = [each for each in self.labelled if each.logging.decided_at >= oldest]
        self.labelled.sort(key=lambda each: each.logging.decided_at)
        evidence = self.evidence()
        if self.file:
            self._monitor(evidence)
        if day <= self.scenario.last_job and counted(evidence).items >= ITEMS_FOR_QUESTION:
            demand = Demand(self.scenario.world.traffic(), "q", self.scenario.asks.promises)
            traffic = Traffic({self.scenario.world.model}, Counter({demand: 100}))
            proposal = propose(Situation(evidence, self.file, self.suspensions, self.attempts, traffic), _JOB)
            self.attempts |= proposal.attempts
            self.history.reasons.append(proposal.reason)
            if proposal.better:
                self.file = read_file(proposal.file.to_bytes())
                self.calibrator = calibrator_from(self.file)
                self._monitor(evidence)

    def evidence(self):
        return collect(self.labelled)

    @property
    def is_suspended(self):
        return bool(under(self.calibrator, self.suspensions).suspended)

    def _dispatcher(self, day, at):
        """A new rate takes a restart."""
        rates = self.scenario.audit_rates
        period = min(day * len(rates) // self.scenario.days, len(rates) - 1)
        key = period, at % self.scenario.workers
        if key not in self._dispatchers:
            self._dispatchers[key] = Dispatcher(rates[period], Random(f"{self._seed} {key}"))
        return self._dispatchers[key]

    def _close(self, day, name, gold, messages, traffic, state):
        """A label by reference reaches every message. Copies have no reference, and each is labelled by itself."""
        has_reference = self.scenario.copies == 1
        for part in [messages] if has_reference else [[each] for each in messages]:
            ticket = Ticket(gold, [served for served, _, _ in part], any(draw.audit for _, draw, _ in part))
            if not (outcome := self.scenario.label(ticket, self.random)):
                continue
            for served, draw, decided_at in part:
                answer = LabelledAnswer(
                    decision=str(decided_at),
                    item=name if has_reference else str(decided_at),
                    name="q",
                    traffic=traffic,
                    raw=served.answer.raw,
                    top=served.answer.top,
                    truth=Truth(outcome.label, said=outcome.said),
                    state=state,
                    served=served,
                    fingerprint=None if has_reference else name,
                    logging=Logging(decided_at, draw.audit_rate, draw.run),
                )
                self._due[day + outcome.nights].append(answer)

    def _monitor(self, evidence):
        steps = next_steps(list(check(evidence, self.calibrator)), self.calibrator, self.suspensions)
        ended = {(each.digest, each.promise) for each in steps.lifted + steps.revised}
        self.suspensions = [each for each in self.suspensions if (each.digest, each.promise) not in ended]
        self.suspensions += steps.made + steps.revised
        if steps.made:
            self.history.suspended.append(steps.made[0])

    def measure(self, day):
        """Segments take turns."""
        world = self.world_on(day)
        route = under(self.calibrator, self.suspensions).route(self.scenario.traffic(world, ticket=day))
        key = world, route.group, bool(route.suspended)
        if key not in self._truths:
            raw, true, gold = self.draw(world, _POPULATION // self.scenario.messages)
            true = np.repeat(true, self.scenario.messages, axis=0)
            raw = raw.reshape(len(true), -1)
            gold = np.repeat(gold, self.scenario.messages)
            calibrated, true = population(world, self.random, route, raw, true, gold)
            asks = self.scenario.asks.promises
            is_made = {ask.kind: offer.grant.made for ask, offer in route.offers(asks).items()}
            sets, automated, _ = route.decide(calibrated, *asks)
            is_recalled = sets[:, RARE] & ~(automated & (calibrated.top != RARE))
            self._truths[key] = (
                (sets * true).sum(axis=1).mean() if is_made[Coverage] else None,
                1 - pick(true, calibrated.top)[automated].mean() if automated.any() else 0.0,
                automated.mean(),
                np.average(is_recalled, weights=true[:, RARE]) if is_made.get(Recall) else None,
            )
        for column, value in zip(("coverage", "error", "automated", "recall"), self._truths[key], strict=True):
            getattr(self.history, column).append(value)


def _blurred(raw, noise, random):
    logits = np.log(raw + 1e-6) + noise * random.standard_normal(raw.shape)
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def slow(ticket, random):
    """A misrouted ticket takes four days to close."""
    return Outcome(ticket.gold, 4 if ticket.was_wrong else 1) if ticket.reached_a_person else None


def echo(ticket, random):
    """Automated tickets are sent too, and half of the wrong ones were never corrected."""
    is_unchecked = not ticket.reached_a_person and random.random() < 0.5
    return Outcome(ticket.served[-1].top if is_unchecked else ticket.gold)


def skipping(ticket, random):
    """Reviewers take the audit sample, and skip 40% of wrong answers and 5% of right ones."""
    is_skipped = random.random() < (0.4 if ticket.was_wrong else 0.05)
    return Outcome(ticket.gold, said="audit") if ticket.audit and not is_skipped else None


def declaring(label):
    """The same labels, called a random sample."""

    def declared(ticket, random):
        outcome = label(ticket, random)
        return outcome and outcome._replace(said="random")

    return declared


# Every answer is wrong 6% of the time, so a bound of 5% can never truly be made.
HOPELESS = World(width=2, signal=0, noise=0.3, lean=1.9425, sharpness=1, tilt=1.9425)

# The first days' states hold the label, and later ones do not. No job runs after that.
GIVEN_AWAY = Scenario(
    replace(USUAL, writer=writers.giving_away),
    later=replace(USUAL, writer=writers.misleading),
    change=3,
    last_job=2,
    days=10,
)

# One ticket in twenty is a fraud.
FRAUD = with_share(World("noul", 2, signal=2.5, noise=1, rounded=False), 0.05)

SCENARIOS = {
    "People's outcomes, and a 5% audit": Scenario(),
    "Misrouted tickets close later": Scenario(label=slow),
    "The same, declared random": Scenario(label=declaring(slow)),
    "Three messages a ticket, and a daily rhythm": Scenario(messages=3, tickets_a_day=150, rhythm=0.3),
    "Half of wrong automations never corrected, declared random": Scenario(label=declaring(echo)),
    "Reviewers skip 40% of wrong and 5% of right answers": Scenario(label=skipping, audit_rates=(0.5,)),
    "States come three times, with no reference": Scenario(copies=3, tickets_a_day=150),
    "Four workers, and an audit rate that changes": Scenario(workers=4, audit_rates=(0.2, 0.02, 0.1)),
    "People's outcomes, with useful text": Scenario(replace(USUAL, noise=2, writer=writers.useful)),
    "Recall of 0.9 for one ticket in twenty, and late labels": Scenario(FRAUD, slow, tickets_a_day=400, recall=0.9),
    "Three segments, and late labels": Scenario(label=slow, tickets_a_day=750, segments=3),
    "180 nightly jobs, where the least error is 6%": Scenario(HOPELESS, days=180, tickets_a_day=12),
}
