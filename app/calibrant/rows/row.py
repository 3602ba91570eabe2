"""A row: a request with its recorded response and its labels, and where it came from."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from calibrant.errors import Invalid
from calibrant.rows.targets import labels_in, read_target, says_no
from calibrant.wire.answers import Answer, has_non_numbers, model_of, read_activations
from calibrant.wire.copies import fingerprint, images_in
from calibrant.wire.dialects import Dialect, answers_of, dialect_of
from calibrant.wire.images import mentions_image
from calibrant.wire.jsontext import Json, dumps, plain
from calibrant.wire.labelled import CONTESTED, LabelledAnswer, Truth
from calibrant.wire.language import normal_tag
from calibrant.wire.questions import ABSTENTION, Question, folded
from calibrant.wire.request import (
    QUESTION_IDS,
    SEGMENT,
    language_of,
    question_named,
    read_question_ids,
    read_segment,
    state_length,
)
from calibrant.wire.served import Served
from calibrant.wire.traffic import TrafficKey

ROW_FIELDS = frozenset(
    ("id", "item", "lang", "language", "state", "questions", "targets", "response", SEGMENT, QUESTION_IDS)
)
# Marks an exported row whose request had `images`.
HAD_IMAGES = "had_images"
_LONGEST_STATE = 1 << 40


class Defaults(NamedTuple):
    """What the user gives for all rows that do not say it: a request's `questions` with their ids, and its model.

    `known` are the keys of the questions that a calibration at hand was fitted on.
    """

    questions: Json | None = None
    model: str | None = None
    known: Collection[str] = ()
    question_ids: Mapping[str, Any] = {}


@dataclass
class LeftOut:
    """What had to be passed over or made up for in some rows."""

    unlabelled_rows: int = 0
    blank_labels: int = 0
    unusable_answers: int = 0
    partial_lines: int = 0
    unanswered_skewed: int = 0

    def notices(self, unlabelled_are: str = "are left out") -> Iterator[str]:
        if self.unlabelled_rows:
            yield f"{self.unlabelled_rows:,} rows {unlabelled_are}, since they have no `targets` or `label`"
        if self.blank_labels:
            yield f"{self.blank_labels:,} answers {unlabelled_are}, since their label is blank"
        if self.unusable_answers:
            yield f"{self.unusable_answers:,} labelled answers are left out, since they have no usable probabilities"
        if self.unanswered_skewed:
            yield f"{self.unanswered_skewed:,} labels are left out with no answer, since they are no random sample"
        if self.partial_lines:
            yield f"{self.partial_lines:,} lines sum well below 1 and are scaled up; check that none was cut short"


class _About(NamedTuple):
    """What a row's answers have in common."""

    item: str
    language: str
    segment: str | None
    state_length: int
    fingerprint: str | None


@dataclass(slots=True)
class Row:
    """`origin` and `place` name it in an error, as in "rows.csv, line" and 7. `number` counts through all inputs.

    Rows that make the same request get one answer, unless their `take` differs. `seconds` is how long it took to come.
    """

    fields: Json
    origin: str
    place: int
    number: int
    take: int = field(default=0, kw_only=True)
    seconds: float | None = field(default=None, kw_only=True)

    @property
    def state_length(self) -> int:
        """An exported row knows it even where the state was not stored."""
        known = self.fields.get("state_length")
        if type(known) is int and 0 <= known < _LONGEST_STATE:
            return known
        return state_length(self.fields.get("state"))

    @property
    def is_answered(self) -> bool:
        return self.fields.get("response") is not None

    @property
    def can_be_asked(self) -> bool:
        """Whether it holds its state, and any image that it was asked with."""
        fields = self.fields
        if fields.get("state") is None:
            return False
        had_images = fields.get(HAD_IMAGES) or mentions_image(dumps([fields["state"], fields["questions"]]))
        return bool(fields.get("images")) or not had_images

    @property
    def is_partial(self) -> bool:
        """Whether its probabilities fall well short of 1, where the user and not the model may be the cause."""
        return False

    @property
    def _is_marked_not_random(self) -> bool:
        return "random" in self.fields and says_no(self.fields["random"])

    def error(self, cause: str) -> Invalid:
        return Invalid.at((), f"{self.origin} {self.place}: {cause}")

    def check_shape(self) -> None:
        fields = self.fields
        for key in fields.keys() - ROW_FIELDS:
            meant = key.strip().lower()
            if meant in ROW_FIELDS:
                raise self.error(f"the key {key!r} must be written {meant!r}")
        self.check_naming()
        if not isinstance(fields.get("questions"), dict):
            raise self.error("`questions` must be an object that maps each name to its question, or a list of them")
        if not isinstance(fields.get("targets") or {}, dict):
            raise self.error('`targets` must be an object, as in {"team": {"label": "billing"}}')

    def check_naming(self) -> None:
        try:
            read_segment(self.fields.get(SEGMENT))
            read_question_ids(self.fields.get(QUESTION_IDS))
        except Invalid as error:
            raise self.error(str(error)) from None
        language = self.fields.get("lang")
        if language not in (None, "") and not normal_tag(language):
            raise self.error("`lang` must be a language tag such as de or pt-BR; leave it out to have it detected")

    def has_labels(self, *, only_counting: bool = False, contested: bool = False) -> bool:
        """Whether an answer would be worth paying for. A bad label is refused now, before one is.

        With `contested`, so is an answer on which the sources tie.
        """
        found = False
        for name, target in (self.fields.get("targets") or {}).items():
            question = self._question(name)
            if question is None or not question.options:
                # Only the answer will say what the options are.
                found = True
                continue
            if question.may_abstain:
                question = question.offering([ABSTENTION])
            truth = self._truth(name, question, target)
            if truth and (contested or truth.gold != CONTESTED):
                found = found or not only_counting or (truth.said != "other" and truth.weight > 0)
        return found and not (only_counting and self._is_marked_not_random)

    def without_unanswered(self) -> Self:
        """Itself, once it has lost the targets that its response has no answer to."""
        answers = answers_of(self.fields, self.fields["response"])
        self.fields["targets"] = {name: target for name, target in self.fields["targets"].items() if answers.get(name)}
        return self

    def question_keys(self) -> set[str]:
        questions = map(self._question, self.fields["questions"])
        return {question.identity for question in questions if question}

    def questions_labelled_unknown(self) -> set[str]:
        """The keys of those that have such an option only when they are asked with `abstain`."""
        found = set()
        for name, target in (self.fields.get("targets") or {}).items():
            question = self._question(name)
            if (
                question
                and question.type != "noul"
                and not question.is_listed
                and ABSTENTION not in map(folded, question.options)
            ):
                labels = {folded(str(label)) for label in labels_in(target)}
                if ABSTENTION in labels:
                    found.add(question.identity)
        return found

    def numbered_score(self, name: str) -> Question | None:
        """The question of this name, as it was answered, if it is a score whose levels are named by numbers."""
        asked = self.fields["questions"].get(name)
        question = self._question(name) if isinstance(asked, dict) and asked.get("type") == "score" else None
        if not (question and question.is_numbered):
            return None
        if not self.is_answered:
            return question
        self._model(raw_only=False)
        answer, _ = self._answer(name)
        return answer.question if answer else question

    def response(self, *, raw_only: bool) -> Json:
        response = self.fields.get("response")
        if response is None:
            raise self.error("no recorded `response`; add one, or have `calibrant fit --upstream URL` ask for it")
        if cause := unusable_response(response, dialect_of(self.fields), raw_only=raw_only):
            raise self.error(cause)
        checked: Json = response
        return checked

    def labelled(self, left_out: LeftOut, *, raw_only: bool) -> Iterator[LabelledAnswer]:
        """One for each target, but for those that are counted as left out."""
        fields = self.fields
        targets = fields.get("targets")
        if not targets:
            left_out.unlabelled_rows += 1
            return
        if not self.is_answered and not self.has_labels():
            left_out.blank_labels += len(targets)
            return
        if not self.is_answered and not self.has_labels(only_counting=True):
            left_out.unanswered_skewed += len(targets)
            return
        left_out.partial_lines += self.is_partial
        model = self._model(raw_only=raw_only)
        about = self._about()
        for name, target in targets.items():
            answer, body = self._answer(name)
            if answer is None:
                left_out.unusable_answers += 1
                continue
            truth = self._truth(name, answer.question, target)
            if truth is None:
                left_out.blank_labels += 1
                continue
            if self._is_marked_not_random:
                truth = truth._replace(said="other")
            record = self._record(name, model, answer, truth, about)
            if "x_activations" in body:
                record = record._replace(layers=read_activations(body["x_activations"]))
            if body.get("automate") is False:
                record = record._replace(served=Served(name, automate=False))
            yield record

    def unlabelled(self, labelled: Collection[str]) -> Iterator[LabelledAnswer]:
        """Its other answers, each with its own top option for a truth. Any with a fault is passed over."""
        for name in self.fields["questions"]:
            if plain(name) in labelled or not self.is_answered:
                continue
            with suppress(Invalid):
                model = self._model(raw_only=True)
                answer, _ = self._answer(name)
                if answer:
                    yield self._record(name, model, answer, Truth(answer.top), self._about())

    def _about(self) -> _About:
        fields = self.fields
        has_item = fields.get("item") not in (None, "")
        return _About(
            item=str(fields["item"]) if has_item else self._name(),
            language=language_of(fields),
            segment=read_segment(fields.get(SEGMENT)),
            state_length=self.state_length,
            fingerprint=None if has_item else fingerprint(fields.get("state"), images_in(fields)),
        )

    def _record(self, name: str, model: str, answer: Answer, truth: Truth, about: _About) -> LabelledAnswer:
        return LabelledAnswer(
            decision=self._decision(),
            item=about.item,
            name=plain(name),
            traffic=TrafficKey(model, answer.question, about.language, about.segment),
            raw=answer.raw,
            top=answer.top,
            truth=truth,
            state_length=about.state_length,
            state=self.fields.get("state"),
            fingerprint=about.fingerprint,
            siblings=len(self.fields["questions"]),
        )

    def _name(self) -> str:
        own_id = self.fields.get("id")
        return f"line {self.number}" if own_id in (None, "") else str(own_id)

    def _decision(self) -> str:
        return str(self.number)

    def _model(self, *, raw_only: bool) -> str:
        """The one that answered. The response is checked on the way."""
        return model_of(self.response(raw_only=raw_only))

    def _question(self, name: str) -> Question | None:
        questions = self.fields["questions"]
        if name not in questions:
            raise self.error(f"target {name!r} names no question; the row asks {list(questions)}")
        return question_named(self.fields, name)

    def _answer(self, name: str) -> tuple[Answer | None, Json]:
        """None if it has no usable probabilities; and all the fields that the upstream gave it."""
        question = self._question(name)
        body = answers_of(self.fields, self.fields["response"]).get(name)
        if body is None:
            raise self.error(f"the response has no answer to {name!r}; record it again, or drop the target")
        answer = dialect_of(self.fields).read_answer(question, body)
        if answer is None and has_non_numbers(body):
            raise self.error(f"the probabilities of {name!r} are not all numbers; write them without quotes")
        return answer, body

    def _truth(self, name: str, question: Question, target: Any) -> Truth | None:
        try:
            return read_target(question, target)
        except ValueError as error:
            raise self.error(f"the label of {name!r}: {error}") from None


def unusable_response(response: Any, dialect: Dialect, *, raw_only: bool) -> str | None:
    """Why it cannot be used, if it cannot."""
    if not isinstance(response, dict) or not isinstance(response.get("answers"), dialect.answers_are):
        return f"`response` must be the upstream's reply, an object with `answers` as {dialect.path} gives them"
    if raw_only and "x_calibrant" in response:
        return (
            "the response holds `x_calibrant`, so it is already calibrated; "
            "record answers from the upstream itself, or use `calibrant export`"
        )
    return None
