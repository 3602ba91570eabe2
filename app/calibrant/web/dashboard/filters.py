"""A page's filters: the values on offer, those that were chosen, and what is wrong with them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from fastapi import Request
from pydantic import ValidationError

from calibrant.runtime import Runtime
from calibrant.store import calibrations
from calibrant.store.known import known_values
from calibrant.web.queries import Filters
from calibrant.wire.questions import folded

Query = TypeVar("Query", bound=Filters)

_MOST_OFFERED = 300


@dataclass
class Form(Generic[Query]):
    """`chosen` and `known` are by field. There is no `query` while there is a `problem`."""

    chosen: dict[str, str]
    known: dict[str, set[str]]
    calibrations: list[int]
    query: Query | None = None
    problem: str = ""

    @property
    def status(self) -> int:
        return 422 if self.problem else 200

    def offer_too(self, field: str, values: Iterable[str | None]) -> None:
        self.known[field].update(filter(None, values))

    def on_offer(self, field: str) -> list[str]:
        """With the one that was chosen, whatever it is."""
        offered = sorted(self.known[field], key=folded)[:_MOST_OFFERED]
        return list(dict.fromkeys(filter(None, [*offered, self.chosen.get(field)])))

    @property
    def unknown(self) -> list[tuple[str, str]]:
        """The fields whose value no recent decision has, each with that value."""
        return [(field, value) for field, value in self.chosen.items() if value not in self.known.get(field, [value])]


def read_form(request: Request, service: Runtime, kind: type[Query]) -> Form[Query]:
    known = known_values(service.database)._asdict()
    known["model"] |= service.active.now.calibrator.models
    chosen = {
        field: _as_known(value.strip(), known.get(field, set()))
        for field, value in request.query_params.items()
        if field in kind.model_fields and value.strip()
    }
    form = Form[Query](chosen, known, [each.id for each in calibrations.history(service.database)][:_MOST_OFFERED])
    try:
        form.query = kind.model_validate(chosen)
    except ValidationError as error:
        first = error.errors()[0]
        form.problem = f"{str(first['loc'][0]).capitalize()}: {first['msg'].removeprefix('Value error, ')}."
    return form


def _as_known(value: str, known: set[str]) -> str:
    """Case and spacing are put right, if that leaves no doubt."""
    alike = [each for each in known if folded(each) == folded(value)]
    return alike[0] if len(alike) == 1 else value
