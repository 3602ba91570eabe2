"""Calibrate one response in place. The service and `calibrant apply` both come through here."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from calibrant.calibration.groups import Route
from calibrant.calibration.lookup import Calibration
from calibrant.calibration.trust import Embedding, first_usable, text_for
from calibrant.stats.arrays import Floats
from calibrant.stats.conformal import plausibility
from calibrant.wire.answers import Answer, model_of, read_activations, read_answer, write_answer
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import Question, read_question
from calibrant.wire.served import Asks, Served, Trust


@dataclass(slots=True)
class Outcome:
    """What was done to a response: `summary` is for the caller, the rest for the log and the metrics."""

    model: str
    answers: list[Served] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    summary: Json = field(default_factory=dict)
    unguaranteed: list[str] = field(default_factory=list)


def texts_to_embed(calibration: Calibration, request: Json, asks: Asks, embedder: str) -> dict[str, str]:
    """By question name, the texts whose embeddings `calibrate` can use."""
    if not asks.trust or embedder not in calibration.embedders:
        return {}
    questions = {name: read_question(asked, request) for name, asked in _asked(request).items()}
    return {name: text_for(request.get("state"), question) for name, question in questions.items() if question}


def calibrate(
    calibration: Calibration,
    request: Json,
    response: Json,
    language: str,
    asks: Asks,
    embeddings: Mapping[str, Embedding],
    state_length: int,
    *,
    keep_activations: bool = False,
) -> Outcome:
    outcome = Outcome(model_of(response))
    asked = _asked(request)
    for name, body in response["answers"].items():
        layers = body.pop("x_activations", None) if isinstance(body, dict) else None
        answer = read_answer(read_question(asked.get(name), request), body)
        if answer is None:
            served, group = Served(name, None, [], 0, None, 0, None, "not_calibratable", verbatim=body), None
            wants_promise = any(asks)
        else:
            route = calibration.route(outcome.model, answer.question, language)
            group = route.group
            # A file with no thresholds for nouls says nothing about their sets.
            coverage = asks.coverage if answer.question.type != "noul" or calibration.has_noul_sets else None
            wants_promise = bool(coverage or asks.max_error or asks.trust)
            served, scaled = _promise(name, body, answer, route, coverage, asks.max_error)
            activations = read_activations(layers) if asks.trust or keep_activations else {}
            if asks.trust:
                usable = first_usable(calibration.probes.get(outcome.model, ()), embeddings.get(name), activations)
                expected: float | None = None
                trust: Trust | None = None
                if usable and group:
                    expected = float(usable[0].predict(scaled, state_length, usable[1]))
                    trust = usable[0].bucket(expected)
                body["expected_error"], body["trust"] = expected, trust
                note = served.note or (None if trust else "level_not_fitted")
                served = served._replace(expected_error=expected, trust=trust, note=note)
            if keep_activations and activations:
                served = served._replace(activations=activations)
            outcome.questions.append(answer.question)
        outcome.answers.append(served)
        summary = outcome.summary[name] = {"group": served.group, "scope": group.scope if group else None}
        if served.note:
            summary["note"] = served.note
            if wants_promise:
                outcome.unguaranteed.append(served.note)
    return outcome


def stamp(
    response: Json, outcome: Outcome, language: str, decision: str | None, calibration: int | None, *, audit: bool
) -> None:
    """Say in the response what was done to it."""
    response["x_calibrant"] = {
        "decision_id": decision,
        "calibration": calibration,
        "language": language,
        "audit": audit,
        "answers": outcome.summary,
    }


def _promise(
    name: str, body: Json, answer: Answer, route: Route, coverage: float | None, max_error: float | None
) -> tuple[Served, Floats]:
    """Scale an answer, and add `set` and `automate` where they are asked for."""
    question, raw, raw_top = answer
    scaling, group, note = route
    scaled, probabilities, top = np.array(raw, np.float64), None, raw_top
    belief = scaled
    if scaling:
        scaled, belief = scaling(scaled, top)
        probabilities = scaled.tolist()
        if scaling.reorder and probabilities[top] < max(probabilities):
            top = int(scaled.argmax())
        write_answer(body, question, probabilities, top)
    members = covered = automate = bounded = None
    if coverage:
        found = group.coverage.at_least(coverage) if group else None
        covered, threshold = found or (None, 0.0)
        note = note or (None if found else "level_not_fitted")
        members = _members(body, question, belief, group.ordered(question.levels) if group else 0, threshold, top)
        body["set"], body["coverage"] = [question.options[at] for at in members], covered
    if max_error:
        found = group.max_error.at_most(max_error) if group else None
        if found:
            automate, bounded = bool(scaled[top] >= found[1]), found[0]
        else:
            automate, note = False, note or "level_not_fitted"
        body["automate"], body["max_error"] = automate, bounded
    label = group.name if group else None
    served = Served(
        name, question.key, raw, raw_top, probabilities, top, label, note, members, covered, automate, bounded
    )
    return served, scaled


def _members(body: Json, question: Question, belief: Floats, levels: int, threshold: float, top: int) -> list[int]:
    """The set, most probable first. Options that tie keep the upstream's order."""
    believed = belief.tolist()
    plausible = plausibility(belief, levels).tolist() if levels else believed
    others = [at for at, value in enumerate(plausible) if value >= threshold and at != top]
    if len(others) > 1:
        if len(set(map(believed.__getitem__, others))) < len(others):
            listed = {option: place for place, option in enumerate(body["probabilities"])}
            others.sort(key=lambda at: listed.get(question.options[at], len(listed)))
        others.sort(key=believed.__getitem__, reverse=True)
    return [top, *others]


def _asked(request: Json) -> Json:
    questions = request.get("questions")
    return questions if isinstance(questions, dict) else {}
