"""The requests of OpenAI's `/v1/decisions`, which list their questions. Calibrant knows each question by a name."""

from collections import Counter
from typing import Any

from calibrant.wire.identity import Parts
from calibrant.wire.jsontext import Json

# Calibrant's word for each type that has probabilities.
TYPE_OF = {"choice": "choice", "score": "score", "predicate": "noul"}


class Listed(dict[str, Any]):
    """The questions that were `given` as a list, by name, and each without its own.

    One with no name goes by its position from 0, and one that shares its name by both, as in `team#2`.
    """

    def __init__(self, given: list[Any]) -> None:
        self.given = given
        self._own_names = list(map(_name_of, given))
        for name, question in zip(_made_distinct(self._own_names), given, strict=True):
            if type(question) is dict:
                question = question.copy()
                question.pop("name", None)
            self[name] = question

    @property
    def has_own_names(self) -> bool:
        return list(self) == self._own_names

    def match(self, answers: list[Any]) -> Json:
        """By name, the answers themselves. One that cannot be told to be a question's gets the name of none."""
        said = list(map(_name_of, answers))
        if said == self._own_names or (len(said) == len(self) and not any(said)):
            return dict(zip(self, answers, strict=True))
        # They should be in the questions' order, and are not. Only a name of its own can then place an answer.
        uses = Counter(said)
        found = {}
        for at, (name, answer) in enumerate(zip(said, answers, strict=True)):
            if name is None or uses[name] > 1 or name not in self or name not in self._own_names:
                name = f"?{at}"
                while name in self or name in uses:
                    name += "?"
            found[name] = answer
        return found


def named(request: Json) -> Json:
    """A request or a row with its `input` as the `state`, and its questions by name."""
    given = request.get("questions")
    questions = given if isinstance(given, Listed) else Listed(given if isinstance(given, list) else [])
    return request | {"state": request.get("input", request.get("state")), "questions": questions}


def named_if_listed(request: Json) -> Json:
    return named(request) if isinstance(request.get("questions"), list | Listed) else request


def as_given(request: Json) -> Json:
    """Undo `named`."""
    questions = request.get("questions")
    if not isinstance(questions, Listed):
        return request
    fields = {key: value for key, value in request.items() if key != "state" or "input" not in request}
    return fields | {"questions": questions.given}


def with_names(by_name: Json) -> list[Json]:
    """Questions or answers as a list, in which each says its name."""
    return [each | {"name": name} for name, each in by_name.items()]


def listed_parts(asked: Json, abstain: Any, reasoning: Any) -> Parts:
    """The same as those of its twin in `/v1/systemone`, so that a calibration serves both."""
    question_type = TYPE_OF[asked["type"]]
    instructions = asked.get("instructions")
    criteria: Any = None
    options: tuple[str, ...] = ("no", "yes")
    if question_type == "choice":
        criteria = {option: choice.get("description") for option, choice in choices_of(asked).items()}
        options = tuple(sorted(criteria))
    elif question_type == "score":
        levels = _objects(asked.get("levels"))
        criteria = [level.get("label") for level in levels]
        options = tuple(map(str, range(len(levels))))
        if any(descriptions := [level.get("description") for level in levels]):
            instructions = [instructions, descriptions]
    return Parts(question_type, instructions, criteria, options, abstain, reasoning)


def choices_of(asked: Json) -> dict[str, Json]:
    """By option. A boolean is the option `true` or `false`, or `true (boolean)` where a string has that name."""
    choices = _objects(asked.get("choices"))
    by_option = {choice["value"]: choice for choice in choices if type(choice.get("value")) is str}
    by_boolean = {choice["value"]: choice for choice in choices if type(choice.get("value")) is bool}
    for value, choice in by_boolean.items():
        option = str(value).lower()
        while option in by_option:
            option += " (boolean)"
        by_option[option] = choice
    return by_option


def _made_distinct(own_names: list[str | None]) -> list[str]:
    names = dict.fromkeys(filter(None, own_names))
    if len(names) == len(own_names):
        return list(names)
    uses = Counter(own_names)
    names = {}
    for at, name in enumerate(own_names):
        if name is None or uses[name] > 1:
            name = str(at) if name is None else f"{name}#{at}"
            while name in uses or name in names:
                name += "#"
        names[name] = None
    return list(names)


def _objects(values: Any) -> list[Json]:
    return values if isinstance(values, list) and all(isinstance(each, dict) for each in values) else []


def _name_of(body: Any) -> str | None:
    name = body.get("name") if isinstance(body, dict) else None
    return name if name and isinstance(name, str) else None
