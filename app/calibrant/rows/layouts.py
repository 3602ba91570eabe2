"""Which columns of a table hold the answer to each question."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from calibrant.rows.columns import Columns, is_blank, probabilities
from calibrant.wire.jsontext import Json
from calibrant.wire.questions import ABSTENTION, YES, Question, folded, read_question

# What a question is called when neither the table nor the user names it.
UNNAMED = "question"


@dataclass(frozen=True)
class Layout:
    """`positions` hold the probabilities of `options`, or of yes alone for a noul. `foreign` columns must be empty."""

    name: str
    question: Question
    options: list[str]
    positions: list[int]
    foreign: dict[str, int]

    def answer(self, cells: Sequence[Any]) -> Json | None:
        """In the API's shape, or None if the line has no probabilities. Raises ValueError."""
        for option, at in self.foreign.items():
            if cells[at] and any(probabilities([cells[at]]) or ()):
                raise ValueError(f"p_{option} is no option of {self.name!r}; rename the column or correct the question")
        values = probabilities([cells[at] for at in self.positions])
        if values is None:
            return None
        if self.question.type == "noul":
            return {"type": "noul", "noul": values[0]}
        return {"type": self.question.type, "probabilities": dict(zip(self.options, values, strict=True))}


def worded_layout(name: str | None, questions: Json, columns: Columns) -> Layout:
    """For one of the user's questions. Raises ValueError."""
    name = _question_named(name, questions)
    question = read_question(questions[name], {})
    if question is None:
        raise ValueError(f"the question {name!r} must have the `type` choice, score or noul")
    if not columns.has_probabilities:
        return Layout(name, question, [], [], {})
    if question.type == "noul":
        return Layout(name, question, [], [_column_of_yes(name, question, columns)], {})

    column_by_option = _match_options(question, columns.options)
    if missing := [option for at, option in enumerate(question.options) if at not in column_by_option]:
        raise ValueError(f"the option {missing[0]!r} of {name!r} has no column; add p_{missing[0]}")
    # As the upstream wrote them: a score's steps may go by number although the question names them.
    column_by_key = {
        column if question.ordered and column == str(at) else question.options[at]: column
        for at, column in sorted(column_by_option.items(), key=lambda pair: columns.options[pair[1]])
    }
    if ABSTENTION in columns.options or not question.options:
        # The answer brings options of its own, as an upstream's may.
        extra = [ABSTENTION] if question.options else list(columns.options)
        column_by_key |= {column: column for column in extra}
    foreign = {column: at for column, at in columns.options.items() if column not in column_by_key.values()}
    return Layout(
        name, question, list(column_by_key), [columns.options[each] for each in column_by_key.values()], foreign
    )


def unworded_layout(name: str | None, columns: Columns, filled: Collection[int]) -> Layout:
    """For a question that is known only by its name and by the columns that it `filled`. Raises ValueError."""
    name = name or UNNAMED
    options = {option: at for option, at in columns.options.items() if at in filled}
    noul = columns.named.get("noul")
    if noul is not None and (noul in filled or not options):
        asked: Json = {"type": "noul", "instructions": name}
        positions = [noul]
        if set(map(folded, options)) - {"yes", "no"}:
            raise ValueError(f"{name!r} has both `noul` and p_ columns; tell questions apart in a column `question`")
    else:
        asked = {"type": "choice", "instructions": name, "criteria": dict.fromkeys(options)}
        positions = list(options.values())
    question = read_question(asked, {})
    assert question
    return Layout(name, question, list(options), positions, {})


class FilledColumns:
    """Learns which of the probability columns each question of a table ever fills."""

    def __init__(self, columns: Columns) -> None:
        self._all = set(columns.options.values())
        if "noul" in columns.named:
            self._all.add(columns.named["noul"])
        self._empty: dict[str | None, set[int]] = {}

    def note(self, name: str | None, cells: Sequence[Any]) -> None:
        if name not in self._empty:
            self._empty[name] = set(self._all)
        empty = self._empty[name]
        empty.difference_update([at for at in empty if cells[at] != "" and not is_blank(cells[at])])

    def of(self, name: str | None) -> set[int]:
        """All of them, for a question that was never noted."""
        return self._all - self._empty.get(name, set())


def _question_named(name: str | None, questions: Json) -> str:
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
