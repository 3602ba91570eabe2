"""The answers of OpenAI's `/v1/decisions`: read one as a vector, and write a vector back.

Its guide gives no formula for `confidence`. TypeSafe's two give the figures in its examples.
"""

from typing import Any

from calibrant.wire.answers import NUMBERS, Answer, choice_confidence, noul_answer, score_of, vector_answer
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import YES, Question


def read_answer(question: Question | None, body: Any) -> Answer | None:
    """None for a refusal, and for any other answer that cannot be calibrated."""
    if question is None or not isinstance(body, dict) or body.get("type") != question.asked["type"]:
        return None
    if question.type == "noul":
        yes: Any = body.get("probability")
        return noul_answer(question, yes) if type(yes) in NUMBERS and 0 <= yes <= 1 else None
    position_of = question.position_by_value
    try:
        given = {position_of[entry["value"]]: entry["probability"] for entry in body["probabilities"]}
        chosen = position_of.get(body.get("choice"))
    except (KeyError, TypeError):
        return None
    is_whole = given and len(given) == len(body["probabilities"]) and NUMBERS.issuperset(map(type, given.values()))
    if not is_whole or min(given.values()) < 0:
        return None
    raw: list[float] = [0] * len(question.options)
    for at, probability in given.items():
        raw[at] = probability
    return vector_answer(question, raw, None if chosen is None else question.options[chosen])


def options_in(question: Question, body: Json) -> list[str]:
    """In the upstream's own order."""
    if question.type == "noul":
        return []
    options = question.options
    position_of = question.position_by_value
    return [options[position_of[entry["value"]]] for entry in body["probabilities"]]


def write_answer(body: Json, question: Question, probabilities: list[float], top: int) -> None:
    if question.type == "noul":
        body["probability"] = probabilities[YES]
        return
    entries = body["probabilities"]
    if len(entries) < len(probabilities):
        present = {entry["value"] for entry in entries}
        entries += [_entry(question, value) for value in question.values if value not in present]
    position_of = question.position_by_value
    for entry in entries:
        entry["probability"] = probabilities[position_of[entry["value"]]]
    if question.ordered:
        body["score"], body["confidence"] = score_of(probabilities)
    else:
        body["choice"] = question.values[top]
        body["confidence"] = choice_confidence(probabilities, top)


def as_body(question: Question, probabilities: list[float], top: int) -> Json:
    body: Json = {"type": question.asked["type"]}
    if question.type != "noul":
        body["probabilities"] = []
    write_answer(body, question, probabilities, top)
    return body


def _entry(question: Question, value: Any) -> Json:
    return {"value": value, "label": question.parts.criteria[value]} if question.ordered else {"value": value}
