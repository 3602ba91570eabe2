"""Gather labelled answers into columns, one at a time."""

import math
from array import array
from collections.abc import Hashable, Iterable
from hashlib import blake2b
from typing import TypeVar

import numpy as np

from calibrant.calibration.trust import text_for
from calibrant.evidence.columns import (
    NO_DIST,
    NO_LANE,
    NO_STATE,
    NO_WORDS,
    Catalogue,
    Draws,
    Evidence,
    Features,
    Treatment,
)
from calibrant.evidence.counting import weigh
from calibrant.evidence.items import NO_COPY, with_copies_joined
from calibrant.evidence.joining import joined_to_ids
from calibrant.stats.arrays import Ints
from calibrant.wire.labelled import SAID, LabelledAnswer, Logging
from calibrant.wire.prose import words_of
from calibrant.wire.questions import Question
from calibrant.wire.served import LANES, Turn, is_apart
from calibrant.wire.traffic import Family, TrafficKey

Value = TypeVar("Value", bound=Hashable)

# The code of an answer with no votes, no treatment or no features.
_NONE = 0
_USUAL_COST = 1.0
_UNNUMBERED = Turn(NO_LANE, 0, 0, 0, 0, 0)


def collect(answers: Iterable[LabelledAnswer], *, words: bool = True, texts: bool = False) -> Evidence:
    """Answers of the log must come oldest first, and all of a kind of traffic together, since they weigh each other.

    With `words`, it keeps those of each state that is known. With `texts`, it keeps what an embedder would read.
    """
    collector = Collector(words=words, texts=texts)
    for answer in answers:
        collector.add(answer)
    return collector.evidence()


class _Codes(dict[Value, int]):
    """Numbers each value as it is first seen."""

    def __missing__(self, value: Value) -> int:
        self[value] = len(self)
        return self[value]


class Collector:
    """As `collect`, for a reader that fills more than one."""

    def __init__(self, *, words: bool, texts: bool = False) -> None:
        self._keeps_words = words
        self._word_codes = _Codes[str | None]({None: NO_STATE, "": NO_WORDS})
        self._keeps_texts = texts
        self._traffic_codes = _Codes[TrafficKey]()
        self._vote_codes = _Codes[tuple[tuple[str, int], ...]]({(): _NONE})
        self._treatment_codes = _Codes[Treatment]({Treatment(): _NONE})
        self._all_features = [Features()]
        self._names: dict[str, str] = {}
        self._cells = array("d")

        self._traffic = array("q")
        self._decision = array("q")
        self._item = array("q")
        self._siblings = array("q")
        self._copy = array("q")
        self._weight = array("d")
        self._missing = array("d")
        self._top = array("q")
        self._served_top = array("q")
        self._gold = array("q")
        self._raw_at = array("q")
        self._dist_at = array("q")
        self._belief_at = array("q")
        self._cost = array("d")
        self._state_length = array("q")
        self._calibration = array("q")
        self._expected_error = array("d")
        self._votes = array("q")
        self._treatment = array("q")
        self._features = array("q")
        self._words = array("q")
        self._draws = _DrawCollector()

    def __len__(self) -> int:
        return len(self._item)

    def add(self, answer: LabelledAnswer) -> None:
        truth = answer.truth
        served = answer.served
        prediction = served.prediction if served else None
        self._note_name(answer)
        self._traffic.append(self._traffic_codes[answer.traffic])
        self._decision.append(hash(answer.decision))
        self._item.append(_stable_hash(answer.item))
        self._siblings.append(answer.siblings)
        copy = answer.fingerprint and hash((answer.fingerprint, answer.traffic.question.identity))
        self._copy.append(copy or NO_COPY)
        self._weight.append(0.0 if truth.said == "other" else truth.weight)
        self._missing.append(truth.missing)
        self._top.append(answer.top)
        self._served_top.append(served.top if served and served.answer else answer.top)
        self._gold.append(truth.gold)
        self._raw_at.append(self._keep_cells(answer.raw))
        self._dist_at.append(NO_DIST if truth.dist is None else self._keep_cells(truth.dist))
        to_replay = served and served.mark and (served.belief or served.probabilities)
        self._belief_at.append(self._keep_cells(to_replay) if to_replay else NO_DIST)
        self._cost.append(_USUAL_COST if truth.loss is None else truth.loss)
        self._state_length.append(answer.state_length)
        self._calibration.append(answer.calibration or 0)
        self._expected_error.append(prediction.expected_error if prediction else math.nan)
        self._votes.append(self._vote_code(answer))
        self._treatment.append(self._treatment_code(answer))
        self._features.append(self._keep_features(answer))
        has_state = self._keeps_words and answer.state is not None
        self._words.append(self._word_codes[words_of(answer.state)] if has_state else NO_STATE)
        if answer.logging:
            self._draws.add(answer, answer.logging)

    def evidence(self) -> Evidence:
        catalogue = self._catalogue()
        sorted_code = {key: code for code, key in enumerate(catalogue.traffic)}
        recoded = np.array([sorted_code[key] for key in self._traffic_codes], np.int64)
        unweighed = Evidence(
            catalogue=catalogue,
            traffic=recoded[_ints(self._traffic)],
            decision=_ints(self._decision),
            item=with_copies_joined(_ints(self._item), _ints(self._copy)),
            siblings=_ints(self._siblings),
            weight=np.frombuffer(self._weight),
            standing=np.zeros(len(self._item), np.int8),
            worth=np.ones(len(self._item)),
            missing=np.frombuffer(self._missing),
            top=_ints(self._top),
            served_top=_ints(self._served_top),
            gold=_ints(self._gold),
            raw_at=_ints(self._raw_at),
            dist_at=_ints(self._dist_at),
            belief_at=_ints(self._belief_at),
            cost=np.frombuffer(self._cost),
            state_length=_ints(self._state_length),
            calibration=_ints(self._calibration),
            expected_error=np.frombuffer(self._expected_error),
            votes=_ints(self._votes),
            treatment=_ints(self._treatment),
            features=_ints(self._features),
            words=_ints(self._words),
            draws=self._draws.draws(),
        )
        return weigh(unweighed)

    def _catalogue(self) -> Catalogue:
        """Sorted, so that nothing depends on the order in which the answers came."""
        joined = joined_to_ids({key.question for key in self._traffic_codes})
        seen = [key._replace(question=joined.get(key.question, key.question)) for key in self._traffic_codes]
        names = dict(self._names)
        for before, after in joined.items():
            names[after.identity] = min(names[after.identity], names[before.identity])

        def by_name(question: Question) -> tuple[str, str]:
            return names[question.identity], question.identity

        def in_order(key: TrafficKey) -> tuple[object, ...]:
            return by_name(key.question), key.language, key.model, key.segment or "", key.question.key

        traffic = sorted(seen, key=in_order)
        questions = list({key.question.identity: key.question for key in traffic}.values())
        return Catalogue(
            traffic=traffic,
            questions=questions,
            names=[names[question.identity] for question in questions],
            models=sorted({key.model for key in seen}),
            languages=sorted({key.language for key in seen}),
            segments=[None, *sorted({key.segment for key in seen if key.segment is not None})],
            cells=np.frombuffer(self._cells),
            votes=[dict(votes) for votes in self._vote_codes],
            treatments=list(self._treatment_codes),
            features=self._all_features,
            words=[words or "" for words in self._word_codes],
        )

    def _note_name(self, answer: LabelledAnswer) -> None:
        """A question that was asked under several names goes by the first in the alphabet."""
        key = answer.traffic.question.identity
        if key not in self._names or answer.name < self._names[key]:
            self._names[key] = answer.name

    def _keep_cells(self, values: list[float]) -> int:
        start = len(self._cells)
        self._cells.fromlist(values)
        return start

    def _vote_code(self, answer: LabelledAnswer) -> int:
        votes = answer.truth.votes
        return self._vote_codes[tuple((source, vote.option) for source, vote in votes.items())] if votes else _NONE

    def _treatment_code(self, answer: LabelledAnswer) -> int:
        served = answer.served
        if served is None:
            return _NONE
        treatment = Treatment(
            grants=tuple(served.grants.items()),
            in_set=served.members is None or answer.truth.gold in served.members,
            automate=True if served.note == "held_for_audit" else served.automate,
            trust=served.prediction.trust if served.prediction else None,
            mark=served.mark,
        )
        return self._treatment_codes[treatment]

    def _keep_features(self, answer: LabelledAnswer) -> int:
        has_text = self._keeps_texts and answer.state is not None
        if not (has_text or answer.layers):
            return _NONE
        text = text_for(answer.state, answer.traffic.question) if has_text else None
        layers = {name: np.array(values, np.float32) for name, values in (answer.layers or {}).items()}
        self._all_features.append(Features(text, layers or None))
        return len(self._all_features) - 1


class _DrawCollector:
    def __init__(self) -> None:
        self._stream_codes = _Codes[tuple[str | None, Family, str | None]]()
        self._decided_at = array("d")
        self._audit_rate = array("d")
        self._stream = array("q")
        self._is_apart = array("b")
        self._turns = array("q")
        self._points = array("q")
        self._sampling = array("q")

    def add(self, answer: LabelledAnswer, logging: Logging) -> None:
        turn = answer.served.turn if answer.served and logging.run else None
        self._decided_at.append(logging.decided_at)
        self._audit_rate.append(logging.audit_rate or 0.0)
        segment = answer.traffic.segment if is_apart(logging.run) else None
        self._stream.append(self._stream_codes[logging.run, answer.traffic.family, segment])
        self._is_apart.append(is_apart(logging.run))
        self._turns.extend(turn or _UNNUMBERED)
        self._points.append(Turn.points(answer.raw[answer.top]))
        self._sampling.append(SAID.index(answer.truth.said))

    def draws(self) -> Draws | None:
        if not self._stream:
            return None
        turns = _ints(self._turns).reshape(-1, len(Turn._fields))
        return Draws(
            decided_at=np.frombuffer(self._decided_at),
            audit_rate=np.frombuffer(self._audit_rate),
            stream=_ints(self._stream),
            is_apart=np.frombuffer(self._is_apart, np.bool_),
            lane=turns[:, 0],
            before=turns[:, 1 : 1 + len(LANES)],
            points_before=turns[:, -1],
            points=_ints(self._points),
            sampling=_ints(self._sampling),
        )


def _ints(values: "array[int]") -> Ints:
    return np.frombuffer(values, np.int64)


def _stable_hash(text: str) -> int:
    """The same in every process, since the order of items decides the folds of a fit."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=7).digest())
