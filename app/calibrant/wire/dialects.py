"""The two APIs that ask for decisions, and what differs between them once their questions have names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from calibrant.wire import answers, listed_answers
from calibrant.wire.answers import Answer
from calibrant.wire.jsontext import Json
from calibrant.wire.listed import Listed
from calibrant.wire.questions import Question


@dataclass(frozen=True, slots=True)
class Dialect:
    """`route` labels its metrics, and `usual_model` is asked where a user names none."""

    route: str
    usual_model: str
    answers_are: type
    read_answer: Callable[[Question | None, Any], Answer | None]
    options_in: Callable[[Question, Json], Iterable[str]]
    write_answer: Callable[[Json, Question, list[float], int], None]
    as_body: Callable[[Question, list[float], int], Json]

    @property
    def path(self) -> str:
        return f"/v1/{self.route}"


SYSTEMONE = Dialect(
    route="systemone",
    usual_model="jev-latest",
    answers_are=dict,
    read_answer=answers.read_answer,
    options_in=lambda _, body: body.get("probabilities", ()),
    write_answer=answers.write_answer,
    as_body=answers.as_body,
)
OPENAI = Dialect(
    route="decisions",
    usual_model="gpt-6-luna",
    answers_are=list,
    read_answer=listed_answers.read_answer,
    options_in=listed_answers.options_in,
    write_answer=listed_answers.write_answer,
    as_body=listed_answers.as_body,
)
DIALECTS = (SYSTEMONE, OPENAI)


def dialect_of(request: Json) -> Dialect:
    """For a request or a row whose questions have names."""
    return OPENAI if type(request.get("questions")) is Listed else SYSTEMONE


def answers_of(request: Json, response: Json) -> Json:
    """By name, the response's own objects."""
    questions = request.get("questions")
    by_name: Json = questions.match(response["answers"]) if type(questions) is Listed else response["answers"]
    return by_name
