"""Which columns of a table hold the answer to each question."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from calibrant.rows.columns import Columns, is_blank, probabilities, text
from calibrant.wire import listed_answers
from calibrant.wire.answers import Answer, noul_answer, vector_answer
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import ABSTENTION, YES, Question, folded, read_question
from calibrant.wire.request import question_named

# What a question is called when neither the table nor the user names it.
UNNAMED = "question"
# Alone, a column for one of these is the probability of yes.
_YES_COLUMNS = ("yes", "true", "1")


class Layout:
    """`listed` gives each option's column, as an upstream would list them. A noul has that of yes alone.

    The `foreign` columns belong to no option of this question, and must be empty. `is_worded` says whether the user
    gave the question, or it was made up from the table.
    """

    def __init__(
        self, name: str, question: Question, listed: dict[str, int], foreign: dict[str, int], *, is_worded: bool
    ) -> None:
        self.name = name
        self.question = question
        # Its own copy, since rows hand it to the caller.
        self.asked = deepcopy(question.asked)
        self.is_worded = is_worded
        self._listed = listed
        self._foreign = foreign
        self._answered = question if listed.keys() <= question.index.keys() else question.offering(listed)
        self._options = [option for option in self._answered.options if option in listed]
        self.positions = [listed[option] for option in self._options]

    def values(self, cells: Sequence[Any]) -> list[float] | None:
        """A line's probabilities, in the order of the question's options; None if it has none. Raises ValueError."""
        for column, at in self._foreign.items():
            if not is_blank(cells[at]) and any(probabilities([cells[at]]) or ()):
                raise ValueError(f"p_{column} is no option of {self.name!r}; rename the column or correct the question")
        return probabilities([cells[at] for at in self.positions])

    def spelt(self, choice: str | None) -> str | None:
        """The option that a line's `choice` means, as a label would; else as it is."""
        if choice is not None:
            with suppress(ValueError):
                return self._answered.options[self._answered.option_for(choice)]
        return choice

    def answer(self, values: list[float], choice: str | None) -> Answer | None:
        if self.question.type == "noul":
            return noul_answer(self.question, values[0])
        return vector_answer(self._answered, values, choice)

    def body(self, values: list[float] | None, choice: str | None) -> Json:
        """The same answer in the API's shape."""
        if self.question.is_listed:
            answer = None if values is None else self.answer(values, choice)
            return listed_answers.as_body(*answer) if answer else {"type": "refusal"}
        body: Json = {"type": self.question.type}
        if values is None:
            return body | {"probabilities": {}}
        if self.question.type == "noul":
            return body | {"noul": values[0]}
        if choice:
            body["choice"] = choice
        body["probabilities"] = dict.fromkeys(self._listed) | dict(zip(self._options, values, strict=True))
        return body


def worded_layout(name: str | None, request: Json, columns: Columns) -> Layout:
    """For one of the user's questions. Raises ValueError."""
    name = _name_among(name, request["questions"])
    question = question_named(request, name)
    if question is None:
        raise ValueError(f"the question {name!r} must have the `type` choice, score or noul")
    if not columns.has_probabilities:
        return Layout(name, question, {}, {}, is_worded=True)
    if question.type == "noul":
        return Layout(name, question, {"yes": _column_of_yes(name, question, columns)}, {}, is_worded=True)

    column_by_option = _match_options(question, columns.options)
    if missing := [option for at, option in enumerate(question.options) if at not in column_by_option]:
        counting = " (a score's steps are numbered from 0)" if question.ordered else ""
        raise ValueError(f"the option {missing[0]!r} of {name!r} has no column{counting}; add p_{missing[0]}")
    # An upstream may give a score's steps by number although the question names them, and then so does the table.
    by_number = question.ordered > 0 and all(column == str(at) for at, column in column_by_option.items())
    option_by_column = {
        column: column if by_number else question.options[at] for at, column in column_by_option.items()
    }
    listed = {}
    foreign = {}
    for column, at in columns.options.items():
        if column in option_by_column:
            listed[option_by_column[column]] = at
        elif not question.is_listed and (column == ABSTENTION or not question.options):
            # The answer brings options of its own, as an upstream's may.
            listed[column] = at
        else:
            foreign[column] = at
    return Layout(name, question, listed, foreign, is_worded=True)


def unworded_layout(name: str | None, columns: Columns, filled: Collection[int], known: Collection[str]) -> Layout:
    """For a question that is known only by its name and by the columns that it `filled`. Raises ValueError."""
    name = name or UNNAMED
    listed = {option: at for option, at in columns.options.items() if at in filled}
    noul = columns.named.get("noul")
    if noul is not None and (noul in filled or not listed):
        if set(map(folded, listed)) - {"yes", "no"}:
            raise ValueError(f"{name!r} has both `noul` and p_ columns; tell questions apart in a column `question`")
        return _made_up(name, "noul", {"yes": noul})
    if len(columns.options) == 1 and folded(*columns.options) in _YES_COLUMNS:
        return _made_up(name, "noul", {"yes": min(columns.options.values())})
    # A few lines may leave a column blank that the lines of the fit filled.
    with_every_column = _made_up(name, "choice", columns.options)
    is_known = any(key in known for key in with_every_column.question.keys.known_as)
    return with_every_column if is_known or not listed else _made_up(name, "choice", listed)


def _made_up(name: str, question_type: str, listed: dict[str, int]) -> Layout:
    asked: Json = {"type": question_type, "instructions": folded(name)}
    if question_type == "choice":
        asked["criteria"] = dict.fromkeys(listed)
    question = read_question(asked, {})
    assert question
    return Layout(name, question, listed, {}, is_worded=False)


class FilledColumns:
    """Which of the probability columns each question of a table ever fills. Until it has learnt, all of them."""

    def __init__(self, columns: Columns) -> None:
        self._question_at = columns.named.get("question")
        self._all = set(columns.options.values())
        if "noul" in columns.named:
            self._all.add(columns.named["noul"])
        self._empty_by_folded_name: dict[str, set[int]] = {}

    def learn(self, lines: Iterable[Sequence[Any]]) -> None:
        # Every spelling of a name shares one set.
        empty_by_name: dict[str | None, set[int]] = {}
        for cells in lines:
            name = None if self._question_at is None else text(cells[self._question_at])
            if name not in empty_by_name:
                empty_by_name[name] = self._empty_by_folded_name.setdefault(folded(name or UNNAMED), set(self._all))
            if empty := empty_by_name[name]:
                empty.difference_update([at for at in empty if not is_blank(cells[at])])

    def of(self, name: str | None) -> set[int]:
        return self._all - self._empty_by_folded_name.get(folded(name or UNNAMED), set())


def _name_among(name: str | None, questions: Json) -> str:
    if name in questions:
        return str(name)
    if name is None and len(questions) == 1:
        return next(iter(questions))
    if name is None:
        raise ValueError(f"say in a column `question` which of {list(questions)} each line answers")
    alike = [known for known in questions if folded(known) == folded(name)]
    if len(alike) != 1:
        raise ValueError(f"{name!r} names no question; the questions are {list(questions)}")
    return alike[0]


def _match_options(question: Question, columns: Collection[str]) -> dict[int, str]:
    """By an option's position, the column that spells it. An exact spelling wins. Raises ValueError."""
    named_steps = question.steps_by("names") if question.is_numbered else {}
    has_each_name = len(named_steps) == question.ordered > 0 and named_steps.keys() <= set(columns)
    if has_each_name and not question.steps_by("positions").keys() <= set(columns):
        return {step: column for column, step in named_steps.items()}
    exact = {question.index[column]: column for column in columns if column in question.index}
    alike: dict[int, str] = {}
    for column in columns:
        try:
            at = question.option_for(column)
        except ValueError:
            continue
        if at in alike and at not in exact:
            raise ValueError(f"p_{alike[at]} and p_{column} both mean {question.options[at]!r}; remove one")
        alike[at] = column
    return alike | exact


def _column_of_yes(name: str, question: Question, columns: Columns) -> int:
    if "noul" in columns.named:
        return columns.named["noul"]
    column = _match_options(question, columns.options).get(YES)
    if column is None:
        raise ValueError(f"{name!r} is a noul; put its probability of yes in a column `noul`")
    return columns.options[column]
