"""Read an upstream answer as a vector, and write a vector back with every field that derives from it."""

from typing import Any, NamedTuple

from calibrant.wire.jsontext import Json, plain
from calibrant.wire.questions import ABSTENTION, Question

_NUMBERS = frozenset((int, float))
_LARGEST = 1e100


class Answer(NamedTuple):
    """Raw probabilities in the order of the question's options, and the option on top."""

    question: Question
    raw: list[float]
    top: int


def read_answer(question: Question | None, body: Any) -> Answer | None:
    """None when the answer cannot be calibrated."""
    if question is None or not isinstance(body, dict) or body.get("type", question.type) != question.type:
        return None
    if question.type == "noul":
        yes = body.get("noul")
        if yes is None or type(yes) not in _NUMBERS or not 0 <= yes <= 1:
            return None
        return Answer(question, [1 - yes, yes], int(yes > 0.5))
    table = body.get("probabilities")
    if not isinstance(table, dict) or not table or not _NUMBERS.issuperset(map(type, table.values())):
        return None
    if table.keys() == question.index.keys():
        raw = list(map(table.__getitem__, question.options))
    else:
        if not table.keys() <= question.index.keys():
            question = question.offering(table)
        raw = [table.get(option, 0) for option in question.options]
    highest = max(raw)
    if min(raw) < 0 or not 0 < highest < _LARGEST:
        return None
    choice = body.get("choice")
    stands = isinstance(choice, str) and table.get(choice) == highest
    return Answer(question, raw, question.index[str(choice)] if stands else raw.index(highest))


def has_non_numbers(body: Any) -> bool:
    """Whether something else stands where a probability should. No upstream writes that."""
    if not isinstance(body, dict):
        return True
    table = body.get("probabilities")
    return not _NUMBERS.issuperset(map(type, table.values() if isinstance(table, dict) else [body.get("noul", 0)]))


def write_answer(body: Json, question: Question, probabilities: list[float], top: int) -> None:
    """Put probabilities into an answer, and recompute the derived fields that it has."""
    if question.type == "noul":
        body["noul"] = probabilities[1]
    else:
        body["probabilities"].update(zip(question.options, probabilities, strict=True))
    if question.type == "choice" or "choice" in body:
        body["choice"] = question.options[top]
    if question.ordered:
        body["score"], confidence = _score(probabilities[: question.ordered])
    else:
        count = len(probabilities)
        confidence = max(0.0, (count * probabilities[top] - 1) / (count - 1)) if count > 1 else 1.0
    if "confidence" in body:
        body["confidence"] = confidence
    if "answer_confidence" in body:
        body["answer_confidence"] = probabilities[top]
    if ABSTENTION in body and ABSTENTION in question.index:
        body[ABSTENTION] = probabilities[question.index[ABSTENTION]]


def as_body(question: Question, probabilities: list[float], top: int) -> Json:
    """An answer in the API's shape, rebuilt from a vector."""
    body: Json = {"type": question.type}
    if question.type != "noul":
        body |= {"probabilities": {}, "confidence": None}
    write_answer(body, question, probabilities, top)
    return body


def model_of(response: Json) -> str:
    model = response.get("model")
    return plain(model[:200]) if isinstance(model, str) else ""


def read_activations(value: Any) -> dict[str, list[float]]:
    """The layers of an `x_activations` field that are lists of numbers."""
    if not isinstance(value, dict):
        return {}
    return {
        plain(layer): numbers
        for layer, numbers in value.items()
        if isinstance(numbers, list) and numbers and _NUMBERS.issuperset(map(type, numbers))
        if min(numbers) > -1e30 and max(numbers) < 1e30
    }


def _score(levels: list[float]) -> tuple[float, float]:
    """The expected level and its confidence, with any abstention left out."""
    count, total = len(levels), sum(levels) or 1.0
    mode = levels.index(max(levels))
    mean = spread = 0.0
    for level, probability in enumerate(levels):
        mean += level * probability
        spread += abs(level - mode) * probability
    # The mean of |i - (n - 1) / 2| over the levels.
    uniform_spread = count * count // 4 / count
    return mean / total, max(0.0, 1 - spread / total / uniform_spread) if count > 1 else 1.0
