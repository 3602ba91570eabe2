"""Find the group that serves an answer, in an imported file, a fitted one, or none."""

from functools import lru_cache

from calibrant.calibration.file import Baseline, CalibrationFile, FittedSpec, read_file
from calibrant.calibration.groups import Group, Levels, Route, scaling_from
from calibrant.calibration.trust import Probe
from calibrant.stats.conformal import labels_needed
from calibrant.stats.scaling import Temperature
from calibrant.wire.language import fallbacks
from calibrant.wire.questions import Question

# The name under which all traffic is watched together.
ALL_TRAFFIC = "all"
# JevOss rounds thresholds to six decimals, which could drop a whole tie from the sets.
_ROUNDING = 5e-7


class Calibrator:
    """No calibration: every answer passes through. The two kinds of file build on it."""

    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.baselines: dict[str, Baseline] = {}
        self.probes: dict[str, list[Probe]] = {}
        self.models: set[str] = set()
        self.decision_grade: float | None = None
        self.has_noul_sets = False
        self._cached = lru_cache(maxsize=4096)(self._find)

    def route(self, model: str, question: Question, language: str) -> Route:
        return self._cached(model, question.key, question.type, len(question.options), language)

    @property
    def embedders(self) -> set[str]:
        """The text models that its error predictors were fitted with."""
        specs = [probe.spec for probes in self.probes.values() for probe in probes]
        return {spec.source for spec in specs if spec.features == "text" and spec.source}

    def _find(self, model: str, key: str, kind: str, width: int, language: str) -> Route:
        return Route(note="no_calibration")


class Imported(Calibrator):
    """A JevOss file, applied as JevAlt would."""

    def __init__(self, file: CalibrationFile) -> None:
        super().__init__()
        self._file = file
        for key in file.temperatures | file.conformal:
            supported = {
                level: 1 - quantile - _ROUNDING
                for level, quantile in file.conformal.get(key, {}).items()
                if file.fitted_on is None or file.fitted_on >= labels_needed(float(level))
            }
            self.groups[key] = Group(key, "imported", Levels(supported))
        self._temperatures = {key: Temperature(value) for key, value in (*file.temperatures.items(), (None, 1.0))}
        self._without_sets = {key: Group(key, "imported", Levels()) for key in file.temperatures}
        self.has_noul_sets = any(key.startswith("noul") for key in file.conformal)

    def _find(self, model: str, key: str, kind: str, width: int, language: str) -> Route:
        keys = [*(f"{kind}:{tag}" for tag in fallbacks(language)), kind, "default"]
        warm = next((each for each in keys if each in self._file.temperatures), None)
        # JevOss leaves nouls out of its thresholds, those under `default` included.
        with_sets = keys[:-1] if kind == "noul" else keys
        covered = next((each for each in with_sets if each in self._file.conformal), None)
        scaling = self._temperatures[warm]
        if covered:
            return Route(scaling, self.groups[covered])
        if warm:
            return Route(scaling, self._without_sets[warm])
        return Route(
            note="unseen_language" if any(each.startswith(kind) for each in self.groups) else "unseen_question"
        )


class Fitted(Calibrator):
    """A file that `fit` wrote. It promises only for the models, questions and languages that it saw."""

    def __init__(self, spec: FittedSpec) -> None:
        super().__init__()
        self._served: dict[tuple[str, str], dict[str, tuple[Route, int | None]]] = {}
        for each in spec.groups:
            automates = Levels(None if each.scope == "pooled" else each.max_error)
            group = self.groups[each.name] = Group(each.name, each.scope, Levels(each.coverage), automates)
            self.baselines[each.name] = each.baseline
            found = Route(scaling_from(each.scaling), group), each.scaling.width
            for question, languages in each.serves.items():
                self._served.setdefault((each.model, question), {}).update(dict.fromkeys(languages, found))
        self._fallbacks = {
            model: {kind: scaling_from(each) for kind, each in known.fallbacks.items() if each.width is None}
            for model, known in spec.models.items()
        }
        self.baselines[ALL_TRAFFIC] = spec.baseline
        self.probes = {model: [Probe(each) for each in known.probes] for model, known in spec.models.items()}
        self.models = set(spec.models)
        self.decision_grade = spec.decision_grade
        self.has_noul_sets = any("noul" in kinds for kinds in self._fallbacks.values())

    def _find(self, model: str, key: str, kind: str, width: int, language: str) -> Route:
        if model not in self._fallbacks:
            return Route(note="unseen_model")
        languages = self._served.get((model, key)) or self._served.get((model, new_questions(kind, width)), {})
        for tag in fallbacks(language):
            if tag in languages and languages[tag][1] in (None, width):
                return languages[tag][0]
        return Route(self._fallbacks[model].get(kind), note="unseen_language" if languages else "unseen_question")


def new_questions(kind: str, width: int) -> str:
    """What stands in a group's `serves` for any question of this type and number of options."""
    return f"{kind}/{width}"


def calibrator_from(file: CalibrationFile) -> Calibrator:
    return Fitted(file.calibrant) if file.calibrant else Imported(file)


def read_calibrator(content: bytes | None) -> Calibrator:
    return Calibrator() if content is None else calibrator_from(read_file(content))
