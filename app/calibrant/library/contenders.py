"""Who takes part in a comparison, and each one's rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from calibrant.errors import Invalid
from calibrant.rows.inputs import Questions, read_request
from calibrant.rows.row import Row
from calibrant.rows.tables import TableRow
from calibrant.wire.answers import model_of
from calibrant.wire.jsontext import Json
from calibrant.wire.listed import Listed, with_names

MOST_REPEATS = 20
# The place of the answers that the rows came with, before all that are asked.
RECORDED = -1
_MODES = ("abstain", "reasoning")


class Rival(NamedTuple):
    """A `model` and a `wording`, which is a request. Where either is empty, each row keeps its own.

    `twins` counts the earlier rivals that are just the same, whose answers it must not reuse.
    """

    name: str
    model: str
    wording: Json | None
    twins: int


@dataclass(slots=True)
class RivalRow(Row):
    """A row as it is put to the rival at this position, for the `repeat`-th time after the first."""

    rival: int
    repeat: int


def rivals_of(models: Sequence[str], wordings: Sequence[Questions]) -> list[Rival]:
    """Each model with each wording."""
    named: list[tuple[str, Json | None]] = [
        (_name_of(wording, at), read_request(wording)) for at, wording in enumerate(wordings, 1)
    ]
    rivals: list[Rival] = []
    for model, (title, wording) in product(models or [""], named or [("", None)]):
        twins = sum((each.model, each.wording) == (model, wording) for each in rivals)
        name = ", ".join(filter(None, (model, title))) or "asked now"
        rivals.append(Rival(name, model, wording, twins))
    return rivals


def put_to(rivals: list[Rival], rows: Iterable[Row], repeats: int) -> Iterator[Row]:
    """All askings of a row come together, so that a slow minute or a change of model falls on every rival alike."""
    unused = {rival.name for rival in rivals if rival.wording}
    for row in rows:
        if isinstance(row, TableRow) and not row.layout.is_worded:
            raise row.error("a table does not say how its question is worded; give that with --questions FILE")
        unused -= {rival.name for rival in rivals if rival.name in unused and _fields_for(rival, row)["targets"]}
        # A lone rival is measured against the answers that the rows came with.
        if len(rivals) == 1 and row.is_answered:
            row.response(raw_only=True)
            recorded = row.fields | {"targets": _fields_for(rivals[0], row)["targets"]}
            yield RivalRow(recorded, row.origin, row.place, row.number, RECORDED, 0)
        for repeat, (at, rival) in product(range(repeats), enumerate(rivals)):
            take = rival.twins * MOST_REPEATS + repeat
            yield RivalRow(_fields_for(rival, row), row.origin, row.place, row.number, at, repeat, take=take)
    if unused:
        raise Invalid.at((), f"{min(unused)} has no question of a name that the rows have labels for; use their names")


def told_apart(names: list[str]) -> list[str]:
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return distinct


def _fields_for(rival: Rival, row: Row) -> Json:
    fields = dict(row.fields)
    response = fields.pop("response", None)
    fields["model"] = rival.model or fields.get("model") or (isinstance(response, dict) and model_of(response)) or None
    if rival.wording is None:
        return fields
    worded = rival.wording["questions"]
    goes_by_position = isinstance(worded, Listed) and not worded.has_own_names
    if goes_by_position and list(worded) != list(fields["questions"]):
        raise row.error(f"{rival.name} has unnamed questions, and not as many as this row; name them, or list them all")
    questions = {name: question for name, question in worded.items() if name in fields["questions"]}
    fields["questions"] = Listed(with_names(questions)) if isinstance(worded, Listed) else questions
    fields["targets"] = {name: target for name, target in (fields.get("targets") or {}).items() if name in questions}
    return fields | {mode: rival.wording[mode] for mode in _MODES if mode in rival.wording}


def _name_of(wording: Questions, number: int) -> str:
    return Path(wording).name if isinstance(wording, str | PathLike) else f"wording {number}"
