"""Find the group that serves some traffic, in an imported file, a fitted one, or none."""

from collections.abc import Mapping
from copy import copy
from hashlib import blake2b
from typing import NamedTuple, Self

from calibrant.calibration.conditions import Conditions
from calibrant.calibration.file import (
    Baseline,
    CalibrationFile,
    CohortSpec,
    FittedSpec,
    GroupSpec,
    QuestionSpec,
    read_file,
)
from calibrant.calibration.groups import Group, Route, scaling_from
from calibrant.calibration.thresholds import promises_in
from calibrant.calibration.trust import Probe
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.kinds import KINDS
from calibrant.promises.promise import Promise, Topic
from calibrant.stats.conformal import items_needed
from calibrant.stats.scaling import Temperature
from calibrant.wire.answers import without_checkpoint
from calibrant.wire.jsontext import dumps
from calibrant.wire.language import fallbacks
from calibrant.wire.questions import Question
from calibrant.wire.served import Note
from calibrant.wire.traffic import TrafficKey

# The name under which all traffic is watched together.
ALL_TRAFFIC = "all"
# JevOss rounds thresholds to six decimals, which could drop a whole tie from the sets.
_ROUNDING = 5e-7
_UNCHANGED = Temperature(1.0)
# Callers may ask for any levels, so what is worked out for them is kept only for this many asks.
_MOST_ASKS_KEPT = 30_000


class Calibrator:
    """A calibration made ready to use. This one stands for none: every answer passes through."""

    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.baselines: dict[str, Baseline] = {}
        self._probes: dict[str, list[Probe]] = {}
        self.models: set[str] = set()
        self.question_keys: set[str] = set()
        self._segments: set[str] = set()
        self.questions: Mapping[str, QuestionSpec] = {}
        self.decision_grade: float | None = None
        self.suspended: Mapping[str, tuple[Promise, ...]] = {}
        self._has_noul_sets = False
        self._forget_conditions()

    def suspending(self, suspended: Mapping[str, tuple[Promise, ...]]) -> Self:
        """The same, but for some promises of the groups with these names."""
        changed = copy(self)
        changed.suspended = suspended
        changed._forget_conditions()
        return changed

    def route(self, traffic: TrafficKey) -> Route:
        route = self._find(traffic)
        if route.group and route.group.name in self.suspended:
            route = route._replace(suspended=self.suspended[route.group.name])
        if traffic.question.type == "noul" and not self._has_noul_sets:
            # A file with no thresholds for nouls says nothing about their sets.
            return route._replace(silent_on=(Coverage,))
        return route

    def conditions(self, traffic: TrafficKey, asks: tuple[Ask, ...]) -> Conditions:
        """Worked out once. Segments that no group knows are all served alike, and no wording is held on to."""
        model, question, language, segment = traffic
        key = model, question.key, language, segment if segment in self._segments else None, asks
        if found := self._by_traffic.get(key):
            return found
        self._asks_kept += 1 + len(asks)
        if self._asks_kept > _MOST_ASKS_KEPT:
            self._forget_conditions()
        route = self.route(traffic)
        found = self._by_route.get((route, asks)) or Conditions.of(route, asks)
        self._by_traffic[key] = self._by_route[route, asks] = found
        return found

    def _forget_conditions(self) -> None:
        self._by_traffic: dict[tuple[object, ...], Conditions] = {}
        self._by_route: dict[tuple[Route, tuple[Ask, ...]], Conditions] = {}
        self._asks_kept: int = 0

    def probes_for(self, model: str) -> list[Probe]:
        return self._probes.get(self._known_as(model), [])

    @property
    def reads_text(self) -> bool:
        return any(group.reads_text for group in self.groups.values())

    @property
    def embedders(self) -> set[str]:
        """The text models that its error predictors were fitted with."""
        specs = [probe.spec for probes in self._probes.values() for probe in probes]
        return {spec.source for spec in specs if spec.features == "text" and spec.source}

    def _find(self, traffic: TrafficKey) -> Route:
        return Route(note="no_calibration")

    def _known_as(self, model: str) -> str:
        return model


class Imported(Calibrator):
    """A JevOss file, applied as JevAlt would."""

    def __init__(self, file: CalibrationFile) -> None:
        super().__init__()
        self._temperatures = {key: Temperature(value) for key, value in file.temperatures.items()}
        digests = {
            key: _digest([key, file.temperatures, file.conformal.get(key)])
            for key in file.temperatures | file.conformal
        }
        self._without_sets = {key: Group(key, "imported", digests[key], {}) for key in file.temperatures}
        self._with_sets = {
            key: Group(key, "imported", digests[key], {Topic(Coverage): _coverage(file, key)}, file.min_group or 0)
            for key in file.conformal
        }
        self.groups = self._without_sets | self._with_sets
        self._has_noul_sets = any(key.startswith("noul") for key in file.conformal)

    def _find(self, traffic: TrafficKey) -> Route:
        question_type = traffic.question.type
        own_keys = [f"{question_type}:{tag}" for tag in fallbacks(traffic.language)]
        own_keys.append(question_type)
        keys = [*own_keys, "default"]
        scaled_under = next((key for key in keys if key in self._temperatures), None)
        scaling = self._temperatures[scaled_under] if scaled_under else _UNCHANGED
        # JevOss leaves nouls out of its thresholds, those under `default` included.
        for key in own_keys if question_type == "noul" else keys:
            if key in self._with_sets:
                return Route(scaling, self._with_sets[key])
        if scaled_under:
            return Route(scaling, self._without_sets[scaled_under])
        knows_type = any(key.startswith(question_type) for key in self.groups)
        return Route(note="unseen_language" if knows_type else "unseen_question")


class _Candidate(NamedTuple):
    """A group's routes by segment, with None for the rest; and the number of options that it is tied to, if any."""

    routes: Mapping[str | None, Route]
    width: int | None


class Fitted(Calibrator):
    """A file that `fit` wrote. It promises only for the models, questions and languages that it saw."""

    def __init__(self, spec: FittedSpec) -> None:
        super().__init__()
        # By model and question, then by language.
        self._candidates: dict[tuple[str, str], dict[str, _Candidate]] = {}
        self._fallbacks = {
            model: {
                question_type: scaling_from(scaling)
                for question_type, scaling in known.fallbacks.items()
                if scaling.width is None
            }
            for model, known in spec.models.items()
        }
        for group_spec in spec.groups:
            self._add(group_spec)
        self.baselines[ALL_TRAFFIC] = spec.baseline
        self._probes = {model: [Probe(probe) for probe in known.probes] for model, known in spec.models.items()}
        self.models = set(spec.models)
        self._names_checkpoints = spec.format > 1
        self.question_keys = {key for _, key in self._candidates}
        self.questions = spec.questions
        self.decision_grade = spec.decision_grade
        self._has_noul_sets = any("noul" in by_type for by_type in self._fallbacks.values())

    def _add(self, spec: GroupSpec) -> None:
        scaling = scaling_from(spec.scaling)
        groups = groups_from(spec)
        self._segments.update(spec.segments or ())
        for segment, cohort in spec.cohorts.items():
            self.groups[groups[segment].name] = groups[segment]
            self.baselines[groups[segment].name] = cohort.baseline
        candidate = _Candidate({segment: Route(scaling, group) for segment, group in groups.items()}, spec.width)
        for question, languages in spec.serves.items():
            by_language = self._candidates.setdefault((spec.model, question), {})
            by_language.update(dict.fromkeys(languages, candidate))

    def _find(self, traffic: TrafficKey) -> Route:
        model = self._known_as(traffic.model)
        question = traffic.question
        if model not in self.models:
            return Route(note="unseen_model")
        known = [found for key in question.keys.known_as if (found := self._candidates.get((model, key)))]
        if not known and (for_new := self._candidates.get((model, any_new_like(question)))):
            known = [for_new]
        for by_language in known:
            for tag in fallbacks(traffic.language):
                candidate = by_language.get(tag)
                if candidate and candidate.width in (None, len(question.options)):
                    route = candidate.routes.get(traffic.segment) or candidate.routes[None]
                    return self._with_detour(route, model, question)
        note: Note = "unseen_language" if known else "unseen_question"
        return Route(self._fallbacks[model].get(question.type), note=note)

    def _known_as(self, model: str) -> str:
        """Format 1 names no checkpoints, and a stored file answers as it did."""
        return model if self._names_checkpoints or model in self.models else without_checkpoint(model)

    def _with_detour(self, route: Route, model: str, question: Question) -> Route:
        if not route.lexicon:
            return route
        fallback = self._fallbacks[model].get(question.type)
        return route._replace(without_text=Route(fallback, note="needs_text"))


def any_new_like(question: Question) -> str:
    """What stands in a group's `serves` for any question of this type and number of options."""
    return f"{question.type}/{len(question.options)}"


def groups_from(spec: GroupSpec) -> dict[str | None, Group]:
    """By segment, with None for the rest of the traffic."""
    digest = digest_of(spec)
    serves = frozenset((question, tag) for question, tags in spec.serves.items() for tag in tags)
    return {
        segment: Group(
            name=spec.name_of(segment),
            scope=spec.scope if segment is None else "segment",
            digest=digest if segment is None else _digest([digest, segment, _answering(cohort)]),
            promises={
                promise.topic: promise
                for promise in promises_in(cohort)
                if promise.holds_when_pooled or spec.scope != "pooled"
            },
            items=cohort.baseline.size,
            serves=serves,
            history=cohort.history,
            reads_text=spec.scaling.text is not None,
            held_out_accuracy=cohort.held_out_accuracy,
            keepsakes=tuple(cohort.keepsakes or ()),
            forecast=spec.forecast,
            segment=segment,
            other_segments=frozenset(spec.segments or ()) if segment is None else frozenset(),
            is_borrowed=segment is None and bool(spec.borrowed),
        )
        for segment, cohort in spec.cohorts.items()
    }


def digest_of(spec: GroupSpec) -> str:
    """Its question tells it from a twin that was fitted on the same numbers. A merge may trim a pool's questions.

    Fields that are not set are left out, so that a later release which adds one still finds what is stored under it.
    """
    questions = [] if spec.scope == "pooled" else sorted(spec.serves)
    return _digest([questions, _answering(spec)])


def _answering(spec: CohortSpec) -> object:
    return spec.model_dump(include={"model", "scaling", "baseline", "by_option", *KINDS}, exclude_none=True)


def calibrator_from(file: CalibrationFile) -> Calibrator:
    return Fitted(file.calibrant) if file.calibrant else Imported(file)


def read_calibrator(content: bytes | None) -> Calibrator:
    return Calibrator() if content is None else calibrator_from(read_file(content))


def _digest(value: object) -> str:
    return blake2b(dumps(value, sort=True), digest_size=10).hexdigest()


def _coverage(file: CalibrationFile, key: str) -> Coverage:
    """JevOss's quantiles as thresholds, at the levels that its sample was large enough to support."""
    by_level = {}
    for level, quantile in file.conformal[key].items():
        if file.fitted_on is None or file.fitted_on >= items_needed(float(level)):
            by_level[float(level)] = 1 - quantile - _ROUNDING
    return Coverage(by_level)
