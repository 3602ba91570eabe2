"""Read a request and its response as a case, and render what was decided, in the dialect that they came in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from calibrant.calibration.lookup import Calibrator
from calibrant.calibration.trust import Embedding, text_for
from calibrant.deciding.case import Case, Given
from calibrant.promises.asks import Asks
from calibrant.promises.kinds import topic_of
from calibrant.wire.answers import Answer, as_body, model_of, read_activations
from calibrant.wire.dialects import Dialect, answers_of, dialect_of
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import ABSTENTION, Question
from calibrant.wire.request import SEGMENT, question_named, questions_of, read_segment
from calibrant.wire.served import Served

# A model's layers are for Calibrant alone, and never reach the caller.
_LAYERS = "x_activations"


@dataclass(slots=True)
class Stamp:
    """What the service adds to a response about the decision itself."""

    decision_id: str | None = None
    calibration: int | None = None
    audit: bool = False


def texts_to_embed(calibrator: Calibrator, request: Json, asks: Asks, embedder: str) -> dict[str, str]:
    """By question name, the texts whose embeddings `decide` can use."""
    if not asks.trust or embedder not in calibrator.embedders:
        return {}
    questions = {name: question_named(request, name) for name in questions_of(request)}
    return {name: text_for(request.get("state"), question) for name, question in questions.items() if question}


def read_case(
    request: Json,
    response: Json,
    asks: Asks,
    *,
    language: str,
    state_length: int,
    embeddings: Mapping[str, Embedding],
    keep_layers: bool = False,
) -> Case:
    """`response` must have its dialect's `answers`. Layers are read if they are to be kept, or `trust` needs them."""
    dialect = dialect_of(request)
    with_layers = keep_layers or asks.trust
    answers = [
        _read_given(dialect, name, question_named(request, name), body, with_layers)
        for name, body in answers_of(request, response).items()
    ]
    if asks.written:
        asks = _as_answered(asks, answers)
    segment = read_segment(request.get(SEGMENT))
    return Case(model_of(response), language, state_length, asks, answers, embeddings, request.get("state"), segment)


def render(request: Json, response: Json, case: Case, decided: list[Served], stamp: Stamp) -> None:
    """Write into the response that the case was read from."""
    write_answer = dialect_of(request).write_answer
    bodies = answers_of(request, response)
    treatments = {}
    for served in decided:
        body = bodies[served.name]
        if isinstance(body, dict):
            body.pop(_LAYERS, None)
        if served.answer:
            if served.probabilities:
                write_answer(body, served.answer.question, served.probabilities, served.top)
            _write_promises(body, served, with_trust=case.asks.trust)
        treatment: Json = {"group": served.group, "scope": served.scope}
        if served.note:
            treatment["note"] = served.note
            if labels_needed := _labels_needed(served):
                treatment["labels_needed"] = labels_needed
        if served.answer and served.answer.top != served.top:
            treatment["upstream_choice"] = served.answer.question.values[served.answer.top]
        treatments[served.name] = treatment
    response["x_calibrant"] = {
        "decision_id": stamp.decision_id,
        "calibration": stamp.calibration,
        "language": case.language,
        "audit": stamp.audit,
        "answers": treatments,
    }


def served_body(served: Served) -> Any:
    """An answer as it was served, rebuilt from the record alone. Whatever its API, it has the shape of systemone's."""
    if not served.answer:
        return served.verbatim
    body = as_body(served.answer.question, served.probabilities or served.answer.raw, served.top)
    _write_promises(body, served, with_trust=served.prediction is not None)
    if "set" in body:
        body["set"] = [served.answer.question.options[at] for at in served.members or ()]
    return body


def _as_answered(asks: Asks, answers: list[Given]) -> Asks:
    """An answer that leaves out an abstention whose recall is asked for gives it no probability."""
    for given in answers:
        if given.answer is None or given.name not in asks.written:
            continue
        question, raw, top = given.answer
        if ABSTENTION not in question.index and ABSTENTION in asks.written[given.name].values():
            question = question.offering([*question.options, ABSTENTION])
            given.answer = Answer(question, [*raw, 0], top)
        asks = asks.as_answered(given.name, question)
    return asks


def _read_given(dialect: Dialect, name: str, question: Question | None, body: Any, with_layers: bool) -> Given:
    if answer := dialect.read_answer(question, body):
        layers = read_activations(body[_LAYERS]) if with_layers and body.get(_LAYERS) else None
        return Given(name, answer, dialect.options_in(answer.question, body), layers)
    if isinstance(body, dict):
        body = {field: value for field, value in body.items() if field != _LAYERS}
    return Given(name, None, verbatim=body)


def _labels_needed(served: Served) -> dict[str, int]:
    """By option."""
    needed = {}
    for key, grant in served.grants.items():
        if grant.labels_needed and served.answer and (topic := topic_of(key)) and topic.option is not None:
            needed[served.answer.question.options[topic.option]] = grant.labels_needed
    return needed


def _write_promises(body: Json, served: Served, *, with_trust: bool) -> None:
    for key, grant in served.grants.items():
        if topic := topic_of(key):
            topic.kind.write(body, served, grant, topic.option)
    if with_trust:
        prediction = served.prediction
        body["expected_error"] = prediction.expected_error if prediction else None
        body["trust"] = prediction.trust if prediction else None
