"""Rows: JSON Lines of requests with their labels and recorded answers."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.errors import Invalid
from calibrant.wire.answers import has_non_numbers, model_of, read_activations, read_answer
from calibrant.wire.jsontext import Json, loads, nests_deeper, plain
from calibrant.wire.labelled import CONTESTED, LabelledAnswer, Truth, majority, read_dist, read_loss
from calibrant.wire.language import normal_tag
from calibrant.wire.questions import ABSTENTION, Question, read_question
from calibrant.wire.request import language_of, state_length
from calibrant.wire.served import Served

_FIELDS = frozenset(("id", "item", "lang", "language", "state", "questions", "targets", "response"))
_DEEPEST = 200


@dataclass(slots=True)
class Row:
    fields: Json
    path: Path
    line: int

    @property
    def state_length(self) -> int:
        """An exported row knows it even where the state was not stored."""
        known = self.fields.get("state_length")
        return known if type(known) is int and 0 <= known < 1 << 40 else state_length(self.fields.get("state"))

    def error(self, cause: str) -> Invalid:
        return Invalid.at((), f"{self.path}, line {self.line}: {cause}")

    def response(self, *, raw_only: bool) -> Json:
        response = self.fields.get("response")
        if response is None:
            raise self.error("no recorded `response`; add one, or have `calibrant fit --upstream URL` ask for it")
        if not isinstance(response, dict) or not isinstance(response.get("answers"), dict):
            raise self.error("`response` must be the upstream's reply, an object with `answers`")
        if raw_only and "x_calibrant" in response:
            raise self.error(
                "the response holds `x_calibrant`, so it is already calibrated; "
                "record answers from the upstream itself, or use `calibrant export`"
            )
        return response

    def labelled(self, *, raw_only: bool) -> Iterator[LabelledAnswer | None]:
        """One entry for each target: None where the answer has no usable probabilities."""
        fields = self.fields
        if not (targets := fields.get("targets")):
            return
        response = self.response(raw_only=raw_only)
        model, language, state = model_of(response), language_of(fields), fields.get("state")
        item = fields.get("id") if fields.get("item") in (None, "") else fields["item"]
        item = f"line {self.line}" if item in (None, "") else str(item)
        length = self.state_length
        for name, target in targets.items():
            if name not in fields["questions"]:
                raise self.error(f"target {name!r} names no question; the row asks {list(fields['questions'])}")
            if (body := response["answers"].get(name)) is None:
                raise self.error(f"the response has no answer to {name!r}; record it again, or drop the target")
            answer = read_answer(read_question(fields["questions"][name], fields), body)
            if answer is None:
                if has_non_numbers(body):
                    raise self.error(f"the probabilities of {name!r} are not all numbers; write them without quotes")
                yield None
                continue
            try:
                truth = _truth(answer.question, target)
            except ValueError as error:
                raise self.error(f"target {name!r}: {error}") from None
            activations = read_activations(body.get("x_activations"))
            row, served = str(self.line), None
            if body.get("automate") is False:
                served = Served(name, None, [], 0, None, 0, None, None, automate=False)
            yield LabelledAnswer(
                row, item, plain(name), model, language, answer, truth, length, state, activations, served
            )

    def check_labels(self) -> None:
        """Refuse a bad label before its answer is paid for."""
        for name, target in (self.fields.get("targets") or {}).items():
            question = read_question(self.fields["questions"].get(name), self.fields)
            try:
                if question is not None and question.options:
                    _truth(question.offering([ABSTENTION]) if self.fields.get("abstain") else question, target)
            except ValueError as error:
                raise self.error(f"target {name!r}: {error}") from None


def read_rows(path: Path) -> Iterator[Row]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    number = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if not line.isspace():
                    yield _row(line.encode(), path, number)
    except UnicodeDecodeError:
        raise Invalid.at(
            (), f"{path} is not UTF-8 text; save it as UTF-8, and end its name in .gz if gzipped"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid.at((), f"{path}, after line {number}: damaged gzip ({error}); compress it again") from None


def _row(line: bytes, path: Path, number: int) -> Row:
    row = Row({}, path, number)
    try:
        if nests_deeper(line, _DEEPEST):
            raise ValueError("it is nested too deeply")
        fields = loads(line)
    except ValueError as error:
        raise row.error(f"not valid JSON ({error}); rows are JSON Lines, one whole object on each line") from None
    if not isinstance(fields, dict):
        raise row.error("not a JSON object; rows are JSON Lines, one whole object on each line")
    row.fields = fields
    for key in fields.keys() - _FIELDS:
        if (meant := key.strip().lower()) in _FIELDS:
            raise row.error(f"the key {key!r} must be written {meant!r}")
    if fields.get("lang") not in (None, "") and not normal_tag(fields["lang"]):
        raise row.error("`lang` must be a language tag such as de or pt-BR; leave it out to have it detected")
    if not isinstance(fields.get("questions"), dict):
        raise row.error("`questions` must be an object that maps each name to its question")
    if not isinstance(fields.get("targets") or {}, dict):
        raise row.error('`targets` must be an object, as in {"team": {"label": "billing"}}')
    return row


def _truth(question: Question, target: Any) -> Truth:
    if not isinstance(target, dict):
        return Truth(question.option_for(target))
    dist = None if target.get("dist") is None else read_dist(question, target["dist"])
    loss = None if target.get("loss") is None else read_loss(target["loss"])
    sources = target.get("sources") or None
    if sources is not None:
        if not isinstance(sources, dict):
            raise ValueError("`sources` must map each source to its label")
        sources = {plain(source): question.option_for(label) for source, label in sources.items()}
    if target.get("label") is not None:
        gold = question.option_for(target["label"])
    elif sources:
        gold = majority(sources.values())
    elif dist:
        gold = dist.index(max(dist)) if dist.count(max(dist)) == 1 else CONTESTED
    else:
        raise ValueError("it has no `label`; add one, or leave the target out")
    return Truth(gold, dist, loss, sources, target.get("random") is not False)
