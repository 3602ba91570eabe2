"""Read an answer of `/v1/systemone` as a vector, and write a vector back with every field that derives from it."""

from typing import Any, NamedTuple

from calibrant.wire.jsontext import Json, plain
from calibrant.wire.questions import ABSTENTION, Question

# Exact types, since a bool is an int too.
NUMBERS = frozenset((int, float))
# Far past any real value, and far short of overflow.
_LARGEST_WEIGHT = 1e100
_LARGEST_IN_LAYER = 1e30
LONGEST_MODEL_NAME = 200
_BEFORE_CHECKPOINT = "#"
# Laya rounds to four decimals.
_ROUNDING = 1e-3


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
        if yes is None or type(yes) not in NUMBERS or not 0 <= yes <= 1:
            return None
        return noul_answer(question, yes)
    table = body.get("probabilities")
    if not isinstance(table, dict) or not table or not NUMBERS.issuperset(map(type, table.values())):
        return None
    if table.keys() == question.index.keys():
        raw = list(map(table.__getitem__, question.options))
    else:
        if not table.keys() <= question.index.keys():
            question = question.offering(table)
        raw = [table.get(option, 0) for option in question.options]
    return vector_answer(question, raw, body.get("choice")) if min(raw) >= 0 else None


def noul_answer(question: Question, yes: float) -> Answer:
    return Answer(question, [1 - yes, yes], int(yes > 0.5))


def vector_answer(question: Question, raw: list[float], choice: Any) -> Answer | None:
    """None if all are zero. Among options that tie for the top, the upstream's own `choice` stands."""
    highest = max(raw)
    if not 0 < highest < _LARGEST_WEIGHT:
        return None
    chosen = question.index.get(choice) if isinstance(choice, str) else None
    if chosen is not None and raw[chosen] == highest:
        return Answer(question, raw, chosen)
    return Answer(question, raw, raw.index(highest))


def has_non_numbers(body: Any) -> bool:
    """Whether something else stands where a probability should. No upstream writes that."""
    if not isinstance(body, dict):
        return True
    table = body.get("probabilities")
    values = [body.get("noul", 0), body.get("probability", 0)]
    if isinstance(table, dict):
        values = list(table.values())
    elif isinstance(table, list):
        values = [entry.get("probability") for entry in table if isinstance(entry, dict)]
    return not NUMBERS.issuperset(map(type, values))


def write_answer(body: Json, question: Question, probabilities: list[float], top: int) -> None:
    """Put probabilities into an answer, and recompute the derived fields that it has."""
    is_top_probability = question.type == "noul" and "confidence" in body and _is_layas_noul(body)
    if question.type == "noul":
        body["noul"] = probabilities[1]
    else:
        body["probabilities"].update(zip(question.options, probabilities, strict=True))
    if question.type == "choice" or "choice" in body:
        body["choice"] = question.options[top]
    if question.ordered:
        body["score"], confidence = score_of(probabilities[: question.ordered])
    else:
        confidence = choice_confidence(probabilities, top)
    if "confidence" in body:
        body["confidence"] = probabilities[top] if is_top_probability else confidence
    if "answer_confidence" in body:
        _write_layas_fields(body, probabilities[top], confidence)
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
    """With its checkpoint, where several share one name, as Laya's do."""
    model = response.get("model")
    if not isinstance(model, str):
        return ""
    routing = response.get("routing")
    if isinstance(routing, dict) and isinstance(routing.get("model"), str):
        model = f"{model}{_BEFORE_CHECKPOINT}{routing['model']}"
    return plain(model[:LONGEST_MODEL_NAME])


def without_checkpoint(model: str) -> str:
    return model.partition(_BEFORE_CHECKPOINT)[0]


def read_activations(value: Any) -> dict[str, list[float]]:
    """The layers of an `x_activations` field that are lists of numbers."""
    if not isinstance(value, dict):
        return {}
    layers = {}
    for name, numbers in value.items():
        if not isinstance(numbers, list) or not numbers or not NUMBERS.issuperset(map(type, numbers)):
            continue
        if min(numbers) > -_LARGEST_IN_LAYER and max(numbers) < _LARGEST_IN_LAYER:
            layers[plain(name)] = numbers
    return layers


def _is_layas_noul(body: Json) -> bool:
    """Whether its `confidence` is the probability of its likelier side."""
    if "answer_confidence" in body:
        return True
    confidence = body["confidence"]
    return type(confidence) in NUMBERS and abs(confidence - max(body["noul"], 1 - body["noul"])) < _ROUNDING


def _write_layas_fields(body: Json, top_probability: float, jev_confidence: float) -> None:
    """Its gate abstains where the top probability is under the caller's threshold."""
    body["answer_confidence"] = top_probability
    if "x_jev_confidence" in body:
        body["x_jev_confidence"] = jev_confidence
    threshold = body.get("abstention_threshold")
    if isinstance(threshold, int | float):
        abstains = top_probability < threshold
        body["abstention"] = "abstained" if abstains else "passed"
        body.pop("low_confidence", None)
        if abstains:
            body["low_confidence"] = True


def choice_confidence(probabilities: list[float], top: int) -> float:
    """How far the top option stands from an even share towards certainty."""
    count = len(probabilities)
    return max(0.0, (count * probabilities[top] - 1) / (count - 1)) if count > 1 else 1.0


def score_of(probabilities: list[float]) -> tuple[float, float]:
    """The expected step and its confidence, from the probabilities of a score's steps without any abstention."""
    count = len(probabilities)
    total = sum(probabilities) or 1.0
    mode = probabilities.index(max(probabilities))
    mean = spread = 0.0
    for step, probability in enumerate(probabilities):
        mean += step * probability
        spread += abs(step - mode) * probability
    # The mean of |i - (n - 1) / 2| over the steps.
    uniform_spread = count * count // 4 / count
    confidence = max(0.0, 1 - spread / total / uniform_spread) if count > 1 else 1.0
    return mean / total, confidence
