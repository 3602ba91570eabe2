"""Calibrate responses in place. The service and `calibrant apply` both come through here.

Answers that share a scaling go through it as one array, and get the same numbers as they would alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from calibrant.calibration.groups import Route
from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.trust import Embedding, Prediction, Sources, predict, text_for
from calibrant.stats.arrays import Floats
from calibrant.stats.conformal import plausibility
from calibrant.wire.answers import Answer, model_of, read_activations, read_answer, write_answer
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import Question, read_question
from calibrant.wire.served import Asks, Served


@dataclass(slots=True)
class Case:
    """A request and its response. `calibrate` fills in the fields from `model` on."""

    request: Json
    response: Json
    language: str
    asks: Asks
    state_length: int
    embeddings: Mapping[str, Embedding]
    model: str = ""
    served: dict[str, Served] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    treatments: Json = field(default_factory=dict)
    unguaranteed: list[str] = field(default_factory=list)

    def stamp(self, decision: str | None, calibration: int | None, *, audit: bool) -> None:
        """Say in the response what was done to it."""
        self.response["x_calibrant"] = {
            "decision_id": decision,
            "calibration": calibration,
            "language": self.language,
            "audit": audit,
            "answers": self.treatments,
        }


class _Pending(NamedTuple):
    case: Case
    name: str
    body: Json
    answer: Answer
    activations: dict[str, list[float]] | None


_UNUSABLE = Served("", None, [], 0, None, 0, None, "not_calibratable")


def texts_to_embed(calibration: Calibrator, request: Json, asks: Asks, embedder: str) -> dict[str, str]:
    """By question name, the texts whose embeddings `calibrate` can use."""
    if not asks.trust or embedder not in calibration.embedders:
        return {}
    questions = {name: read_question(asked, request) for name, asked in _asked(request).items()}
    return {name: text_for(request.get("state"), question) for name, question in questions.items() if question}


def calibrate(calibration: Calibrator, cases: Sequence[Case], *, keep_activations: bool = False) -> None:
    alike: dict[tuple[Route, str, int, int], list[_Pending]] = {}
    for case in cases:
        request, asked = case.request, _asked(case.request)
        model = case.model = model_of(case.response)
        for name, body in case.response["answers"].items():
            layers = body.pop("x_activations", None) if isinstance(body, dict) else None
            # Set now for every answer, so that both keep the response's order.
            case.served[name], case.treatments[name] = _UNUSABLE, None
            if answer := read_answer(read_question(asked.get(name), request), body):
                question = answer.question
                case.questions.append(question)
                kept = read_activations(layers) if layers and (keep_activations or case.asks.trust) else None
                kind = calibration.route(model, question, case.language), model, len(answer.raw), question.ordered
                alike.setdefault(kind, []).append(_Pending(case, name, body, answer, kept))
            else:
                case.served[name] = _UNUSABLE._replace(name=name, verbatim=body)
                case.treatments[name] = {"group": None, "scope": None, "note": _UNUSABLE.note}
                case.unguaranteed += ["not_calibratable"] * any(case.asks)
    for (route, model, _, levels), pending in alike.items():
        _serve(calibration, route, model, levels, pending, keep_activations)


def _serve(
    calibration: Calibrator, route: Route, model: str, levels: int, pending: list[_Pending], keep_activations: bool
) -> None:
    scaling, group, route_note = route
    scaled = belief = np.array([each.answer.raw for each in pending], np.float64)
    tops = [each.answer.top for each in pending]
    if scaling:
        scaled, belief = scaling(scaled, tops)
        tops = scaled.argmax(axis=1).tolist() if scaling.reorder else tops
    rows = scaled.tolist()
    believed = rows if belief is scaled else belief.tolist()
    filled = plausibility(belief, group.ordered(levels) if group else 0, tops)
    plausible = believed if filled is belief else filled.tolist()
    predictions = _predictions(calibration, model, scaled, pending) if group else {}
    label, scope = (group.name, group.scope) if group else (None, None)
    for at, (case, name, body, (question, raw, raw_top), activations) in enumerate(pending):
        probabilities, top, (coverage, max_error, trust) = rows[at], tops[at], case.asks
        if scaling:
            write_answer(body, question, probabilities, top)
        members = covered = automate = bounded = expected = bucket = None
        kept = True
        # A file with no thresholds for nouls says nothing about their sets.
        if coverage and (calibration.has_noul_sets or question.type != "noul"):
            covered, threshold = (group and group.coverage.at_least(coverage)) or (None, 0.0)
            members = _members(body, question, believed[at], plausible[at], threshold, top)
            body["set"], body["coverage"] = [question.options[place] for place in members], covered
            kept = covered is not None
        if max_error:
            bounded, threshold = (group and group.max_error.at_most(max_error)) or (None, np.inf)
            body["automate"], body["max_error"] = (automate := probabilities[top] >= threshold), bounded
            kept = kept and bounded is not None
        if trust:
            expected, bucket = predictions.get(at, (None, None))
            body["expected_error"], body["trust"] = expected, bucket
            kept = kept and bucket is not None
        note = route_note or (None if kept else "level_not_fitted")
        case.treatments[name] = treatment = {"group": label, "scope": scope}
        if note:
            treatment["note"] = note
            case.unguaranteed += [note] * any(case.asks)
        case.served[name] = Served(
            *(name, question.key, raw, raw_top, probabilities if scaling else None, top, label, note),
            *(members, covered, automate, bounded, expected, bucket),
            unmet_coverage=None if covered else coverage,
            unmet_max_error=None if bounded else max_error,
            activations=activations if keep_activations else None,
        )


def _predictions(calibration: Calibrator, model: str, scaled: Floats, pending: list[_Pending]) -> dict[int, Prediction]:
    wanted = {
        at: Sources(each.case.state_length, each.case.embeddings.get(each.name), each.activations)
        for at, each in enumerate(pending)
        if each.case.asks.trust
    }
    return predict(calibration.probes.get(model, ()), scaled, wanted) if wanted else {}


def _members(
    body: Json, question: Question, believed: list[float], plausible: list[float], threshold: float, top: int
) -> list[int]:
    """The set, most probable first. Options that tie keep the upstream's order."""
    others = [at for at, value in enumerate(plausible) if value >= threshold and at != top]
    if len(others) > 1:
        if len(set(map(believed.__getitem__, others))) < len(others):
            listed = {option: place for place, option in enumerate(body["probabilities"])}
            others.sort(key=lambda at: listed.get(question.options[at], len(listed)))
        others.sort(key=believed.__getitem__, reverse=True)
    return [top, *others]


def _asked(request: Json) -> Json:
    questions: Any = request.get("questions")
    return questions if isinstance(questions, dict) else {}
