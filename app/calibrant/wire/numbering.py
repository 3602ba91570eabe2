"""Settle what a number means as a score's label, where the levels are themselves named by numbers."""

from collections.abc import Iterable
from typing import Any

from calibrant.wire.questions import NUMBERINGS, Numbering, Question, folded


class Numberings:
    """What the labels of one file show, question by question. `given` is what the user said, and needs no showing."""

    def __init__(self, given: Numbering | None) -> None:
        self._given = given
        self._shown: dict[str, Numbering] = {}

    def note(self, question: Question, labels: Iterable[Any]) -> None:
        """A label that only one numbering has settles it. Raises ValueError if another has settled it otherwise."""
        for label in labels:
            word = folded(str(label))
            possible = [each for each in NUMBERINGS if word in question.steps_by(each)]
            if len(possible) == 1 and self._shown.setdefault(question.identity, possible[0]) != possible[0]:
                raise ValueError(
                    f"{word} is one of the levels' {possible[0]}, and an earlier label was one of their "
                    f"{self._shown[question.identity]}; number all labels of a question in one way"
                )

    def of(self, question: Question) -> Numbering | None:
        """None while it could be either."""
        if self._given:
            return self._given
        if question.own_numbering == "names":
            return "names"
        return self._shown.get(question.identity)


def first_in_doubt(question: Question, labels: Iterable[Any]) -> str | None:
    """The first label that means one level as a name, and another as a position."""
    by_name = question.steps_by("names")
    by_position = question.steps_by("positions")
    for label in labels:
        word = folded(str(label))
        if word in by_name and by_position.get(word, by_name[word]) != by_name[word]:
            return word
    return None


def doubt(word: str, how_to_say: str) -> str:
    return (
        f"{word} could be a level's name or its position counted from 0, and no other label settles it; "
        f"say which with {how_to_say}names or {how_to_say}positions"
    )
