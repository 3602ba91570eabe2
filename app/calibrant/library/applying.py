"""`calibrant.apply`: calibrate the recorded answers of rows."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Unpack

from calibrant.errors import Invalid
from calibrant.library.calibration import Calibration, Exchange, as_calibration, cached_embedder, wishes_from
from calibrant.library.guards import SAME_AS_FITTED, give_notice
from calibrant.promises.asks import Wishes
from calibrant.promises.kinds import Levels
from calibrant.rows.columns import CALIBRATED
from calibrant.rows.inputs import FileName, Inputs, Questions, Rows
from calibrant.rows.row import LeftOut, Row
from calibrant.wire.answers import Answer, as_body
from calibrant.wire.dialects import answers_of, dialect_of
from calibrant.wire.jsontext import Json
from calibrant.wire.listed import as_given, named_if_listed
from calibrant.wire.request import question_named

# Enough answers to share an array, and few enough that output starts at once.
_BATCH = 128
_CARRIED_OVER = ("id", "item", "segment")


class CalibratedRows(list[dict[str, Any]]):
    """Rows in their order, each with its `response` as the service would answer."""

    def records(self) -> list[dict[str, Any]]:
        """One flat record for each answer, to make a DataFrame of. A DataFrame gets one for each of its rows."""
        return [record for row in self for record in _records(named_if_listed(row))]


def apply(
    rows: Rows,
    calibration: Calibration | FileName,
    *,
    questions: Questions | None = None,
    model: str | None = None,
    trust: bool = False,
    embedder: str | None = None,
    **levels: Unpack[Levels],
) -> CalibratedRows:
    """Calibrate every row's recorded answers. The rows that are given stay as they are.

    Args:
        rows: As for `fit`, with or without labels.
        calibration: From `fit` or `load`, or the path of a file.
        questions: As for `fit`. A table needs the same `questions` and `model` as it was fitted with.
        model: The model that answered, for rows that name none.
        trust: Add `expected_error` and `trust` to each answer.
        embedder: The text model that the calibration was fitted with, if any, for `trust`.
        levels: `coverage` adds a `set` that holds the truth this often. `max_error` adds `automate`, with at most
            this share of errors. Either may be a dict by question name. `recall` gives a level by question and option.

    Raises:
        Invalid: With the row, the cause and the remedy.
    """
    return CalibratedRows(
        apply_lazily(rows, calibration, questions=questions, model=model, trust=trust, embedder=embedder, **levels)
    )


def apply_lazily(
    rows: Rows,
    calibration: Calibration | FileName,
    *,
    questions: Questions | None,
    model: str | None,
    trust: bool,
    embedder: str | None,
    **levels: Unpack[Levels],
) -> Iterator[Json]:
    """As `apply`, a few rows at a time."""
    wishes = wishes_from(levels, trust)
    loaded = as_calibration(calibration)
    encoder = cached_embedder(embedder)
    give_notice(loaded.notices(wishes.trust, encoder))
    inputs = Inputs(rows, questions, model, loaded.calibrator.question_keys)
    left_out = LeftOut()
    unserved = _Unserved()
    names: dict[str, None] = {}
    exchanges = (_exchange(row, wishes, left_out) for row in inputs)
    while batch := list(islice(exchanges, _BATCH)):
        loaded.calibrate_in_place(batch, encoder)
        for exchange in batch:
            unserved.note(exchange.request)
            if wishes.name_questions:
                names.update(dict.fromkeys(exchange.request["questions"]))
            yield as_given(exchange.request)
    if names:
        wishes.check_names({"questions": names})
    give_notice([*left_out.notices(), *unserved.notices()])


def _exchange(row: Row, wishes: Wishes, left_out: LeftOut) -> Exchange:
    left_out.partial_lines += row.is_partial
    try:
        asks = wishes.asks(row.fields)
    except Invalid as error:
        raise row.error(str(error)) from None
    return Exchange(row.fields, row.response(raw_only=True), row.state_length, asks)


class _Unserved:
    """Notices when a calibration knows none of the rows, as happens when a table lacks its questions or its model."""

    def __init__(self) -> None:
        self._any_served = False
        self._note: str | None = None

    def note(self, row: Json) -> None:
        if not self._any_served:
            for treatment in row["response"]["x_calibrant"]["answers"].values():
                self._any_served = self._any_served or treatment["group"] is not None
                self._note = treatment.get("note")

    def notices(self) -> Iterator[str]:
        if self._note and not self._any_served:
            is_unknown = self._note in ("unseen_model", "unseen_question")
            remedy = SAME_AS_FITTED if is_unknown else "fit on rows like these"
            if self._note == "needs_text":
                remedy = "give each row its state, or fit with --no-text"
            yield f"no answer got a promise ({self._note}); {remedy}"


def _records(row: Json) -> Iterator[Json]:
    stamp = row["response"]["x_calibrant"]
    shared = {name: row[name] for name in _CARRIED_OVER if name in row}
    answers = answers_of(row, row["response"])
    if not answers:
        yield shared
    for name, body in answers.items():
        record = shared | {"question": name, "lang": stamp["language"]}
        targets = row.get("targets") or {}
        answer = dialect_of(row).read_answer(question_named(row, name), body)
        if name in targets:
            record["label"] = _label(targets[name], answer)
        fields = dict(body) if isinstance(body, dict) else {}
        if answer and answer.question.is_listed:
            fields = _by_option(fields, answer)
        fields.pop("type", None)
        probabilities = fields.pop("probabilities", None)
        recall = fields.pop("recall", None)
        record |= fields
        if isinstance(recall, dict):
            record |= {f"recall_{option}": level for option, level in recall.items()}
        treatment = stamp["answers"][name]
        record[CALIBRATED] = treatment["group"]
        record["note"] = treatment.get("note")
        record["upstream_choice"] = treatment.get("upstream_choice")
        if isinstance(probabilities, dict):
            record |= {f"p_{option}": probability for option, probability in probabilities.items()}
        yield record


def _by_option(fields: Json, answer: Answer) -> Json:
    """A listed answer's fields as a table has them, which knows options by their names."""
    question = answer.question
    renamed = {name: value for name, value in fields.items() if name not in ("name", "probability")}
    if "set" in fields:
        renamed["set"] = [question.options[question.position_by_value[value]] for value in fields["set"]]
    return renamed | as_body(*answer)


def _label(target: Any, answer: Answer | None) -> Any:
    """Spelt as its option is, so that it can be compared with `choice` and looked for in `set`."""
    label = target.get("label") if isinstance(target, dict) else target
    if answer:
        with suppress(ValueError):
            return answer.question.options[answer.question.option_for(label)]
    return label
