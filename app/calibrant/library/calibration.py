"""A calibration as a program holds it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from calibrant.calibration.lookup import read_calibrator
from calibrant.calibration.trust import Embedder, embed_all
from calibrant.deciding.decide import decide
from calibrant.deciding.exchange import Stamp, read_case, render, texts_to_embed
from calibrant.embedding import load_embedder
from calibrant.errors import Invalid
from calibrant.library.guards import give_notice
from calibrant.promises.asks import ASK_FIELDS, TRUST, Asks, Wishes, read_wishes
from calibrant.promises.kinds import KINDS, Levels
from calibrant.rows.inputs import FileName
from calibrant.rows.memory import as_json
from calibrant.rows.row import unusable_response
from calibrant.wire.dialects import dialect_of
from calibrant.wire.jsontext import Json
from calibrant.wire.listed import named_if_listed
from calibrant.wire.request import check_question_ids, languages_of, state_length

if TYPE_CHECKING:
    from calibrant.fitting.fit import Fit

# A text model takes seconds to load.
cached_embedder = lru_cache(maxsize=1)(load_embedder)


class Exchange(NamedTuple):
    """A request, the upstream's response to it, and what is asked of Calibrant."""

    request: Json
    response: Json
    state_length: int
    asks: Asks


class Calibration:
    """A calibration.json, from `calibrant.fit` or `calibrant.load`. It never changes, so threads may share it.

    `content` is the file's bytes. `fit` holds the held-out figures of one that was just fitted.
    """

    def __init__(self, content: bytes, fit: "Fit | None" = None) -> None:
        self.content = content
        self.fit = fit
        self.calibrator = read_calibrator(content)

    def save(self, path: FileName) -> None:
        """Write the same bytes as `calibrant fit`."""
        Path(path).write_bytes(self.content)

    def apply(
        self,
        request: Mapping[str, Any],
        response: Mapping[str, Any],
        *,
        trust: bool | None = None,
        embedder: str | None = None,
        **levels: Unpack[Levels],
    ) -> dict[str, Any]:
        """A new response, as the service would answer. The two that are given stay as they are.

        Args:
            request: What the model was sent, with its `questions`, and any `segment` or `question_ids`.
            response: What the model itself answered.
            trust: Add `expected_error` and `trust` to each answer.
            embedder: The text model that the calibration was fitted with, if any, for `trust`.
            levels: `coverage` adds a `set` that holds the truth this often. `max_error` adds `automate`, with at most
                this share of errors. Either may be a dict by question name. `recall` gives a level by question and
                option. These and `trust` win over the request's own fields of the same names.

        Raises:
            Invalid: For a bad level or name, or a response that has no answers or is already calibrated.
        """
        own_request = as_json(request, "the request")
        own_response = as_json(response, "the response")
        if not isinstance(own_request, dict) or not isinstance(own_request.get("questions"), dict | list):
            raise Invalid.at((), "the request must be an object with `questions`, and comes before the response")
        own_request = named_if_listed(own_request)
        if cause := unusable_response(own_response, dialect_of(own_request), raw_only=True):
            raise Invalid.at((), cause)
        wishes = wishes_from(levels, trust, {name: own_request.get(name) for name in ASK_FIELDS})
        wishes.check_names(own_request)
        check_question_ids(own_request)
        encoder = cached_embedder(embedder)
        give_notice(self.notices(wishes.trust, encoder))
        exchange = Exchange(own_request, own_response, state_length(own_request.get("state")), wishes.asks(own_request))
        self.calibrate_in_place([exchange], encoder)
        return exchange.response

    def calibrate_in_place(self, exchanges: Sequence[Exchange], encoder: Embedder | None) -> None:
        cases = []
        languages = languages_of([(exchange.request, None) for exchange in exchanges])
        for (request, response, length, asks), language in zip(exchanges, languages, strict=True):
            texts = texts_to_embed(self.calibrator, request, asks, encoder.name) if encoder else {}
            embeddings = embed_all(encoder, texts) if encoder and texts else {}
            cases.append(
                read_case(request, response, asks, language=language, state_length=length, embeddings=embeddings)
            )
        for exchange, case, decided in zip(exchanges, cases, decide(self.calibrator, cases), strict=True):
            render(exchange.request, exchange.response, case, decided, Stamp())

    def notices(self, trust: bool, encoder: Embedder | None) -> Iterator[str]:
        if trust:
            for name in self.calibrator.embedders - {encoder.name if encoder else None}:
                yield f"trust uses simpler features, since the calibration wants --embedder {name}"

    def __repr__(self) -> str:
        names = list(self.calibrator.groups)
        shown = ", ".join(map(repr, names[:5])) + (", …" if len(names) > 5 else "")
        return f"<Calibration with the groups {shown}>"


def load(path: FileName) -> Calibration:
    """Read a calibration.json that Calibrant or JevOss wrote.

    Raises:
        Invalid: With the place of each thing that is wrong in it.
    """
    file = Path(path)
    with Invalid.naming(file):
        return Calibration(file.read_bytes())


def as_calibration(given: Calibration | FileName) -> Calibration:
    if isinstance(given, Calibration):
        return given
    if not isinstance(given, str | PathLike):
        raise Invalid.at((), "the rows come first, and then a calibration from `fit` or `load`, or its path")
    return load(given)


def wishes_from(levels: Levels, trust: bool | None, otherwise: Mapping[str, Any] | None = None) -> Wishes:
    """From the library's keywords."""
    if unknown := levels.keys() - KINDS.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}; the promises are {', '.join(KINDS)}")
    given = {name: value for name, value in {**levels, TRUST: trust}.items() if value is not None}
    return read_wishes({**(otherwise or {}), **given})
