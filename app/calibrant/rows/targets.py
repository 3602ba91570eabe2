"""A row's target: what proved true for one of its questions."""

from collections.abc import Callable
from typing import Any, TypeVar

from calibrant.wire.jsontext import Json, plain
from calibrant.wire.labelled import CONTESTED, Truth, Vote, label_of, majority, read_dist, read_label, read_loss
from calibrant.wire.questions import NUMBERINGS, Question, folded

Value = TypeVar("Value")

NUMBERING_KEY = "levels"
_YES = frozenset(("true", "yes", "y", "t", "1"))
_NO = frozenset(("false", "no", "n", "f", "0"))
# Far enough apart for any sample, and near enough for sums of their squares.
_LIGHTEST = 1e-30
_HEAVIEST = 1e9
# How R, pandas and databases write a missing value.
MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-"))


def read_target(question: Question, target: Any) -> Truth | None:
    """None if its label is blank. Raises ValueError."""
    if not isinstance(target, dict):
        gold = _option_or_blank(question, target)
        return None if gold is None else Truth(gold)
    if numbering := target.get(NUMBERING_KEY):
        if numbering not in NUMBERINGS:
            raise ValueError(f"`{NUMBERING_KEY}` must be {' or '.join(NUMBERINGS)}")
        question = question.read_by(numbering)
    dist = None if target.get("dist") is None else read_dist(question, target["dist"])
    loss = None if target.get("loss") is None else read_loss(target["loss"])
    votes = _votes(question, target, dist, loss) if target.get("sources") else {}
    gold = _option_or_blank(question, target.get("label"))
    if gold is None:
        if votes:
            gold = majority(vote.option for vote in votes.values())
        elif dist:
            gold = dist.index(max(dist)) if dist.count(max(dist)) == 1 else CONTESTED
        elif "label" in target or target.get("sources"):
            return None
        else:
            raise ValueError("it has no `label`; add one, or leave the target out")
    if not _is_random(target.get("random")):
        return Truth(gold, dist, loss, votes, said="other")
    return Truth(
        gold, dist, loss, votes, weight=_amount(target, "weight", 1.0), missing=_amount(target, "missing", 0.0)
    )


def write_target(question: Question, truth: Truth) -> Json:
    """What `read_target` reads back."""

    def shares(dist: list[float]) -> dict[str, float]:
        return dict(zip(question.options, dist, strict=True))

    target: Json = {"label": None if truth.gold == CONTESTED else label_of(question, truth.gold)}
    if question.is_numbered:
        target[NUMBERING_KEY] = question.own_numbering
    if truth.dist:
        target["dist"] = shares(truth.dist)
    if truth.loss is not None:
        target["loss"] = truth.loss
    votes = truth.votes.items()
    if votes:
        target["sources"] = {source: label_of(question, vote.option) for source, vote in votes}
    if len(votes) > 1 and truth.dist:
        target["dist_by_source"] = {source: shares(vote.dist) for source, vote in votes if vote.dist}
    if len(votes) > 1 and truth.loss is not None:
        target["loss_by_source"] = {source: vote.loss for source, vote in votes if vote.loss is not None}
    if not truth.weight:
        target["random"] = False
    elif truth.weight != 1:
        target["weight"] = truth.weight
    if truth.missing:
        target["missing"] = truth.missing
    return target


def labels_in(target: Any) -> list[Any]:
    """Everything in it that names an option."""
    if not isinstance(target, dict):
        return [target]
    dist = target.get("dist")
    sources = target.get("sources")
    return [
        target.get("label"),
        *(dist if isinstance(dist, dict) else ()),
        *(sources.values() if isinstance(sources, dict) else ()),
    ]


def says_no(value: Any) -> bool:
    """Whether it is `false`, 0, or text that spells either."""
    return value is not None and folded(str(value)) in _NO


def _amount(target: Json, key: str, usual: float) -> float:
    given = target.get(key)
    if given is None:
        return usual
    if type(given) not in (int, float) or not (given == 0 or _LIGHTEST <= given <= _HEAVIEST):
        raise ValueError(f"`{key}` must be 0, or a number from {_LIGHTEST:g} to {_HEAVIEST:g}")
    return float(given)


def _is_random(mark: Any) -> bool:
    """A mark that is not understood must never pass for a yes."""
    if mark is None or mark is True:
        return True
    if says_no(mark):
        return False
    word = folded(str(mark))
    if word and word not in _YES:
        raise ValueError(f"`random` must be true or false, not {repr(mark)[:40]}")
    return True


def _option_or_blank(question: Question, label: Any) -> int | None:
    """An option that is really called `none` or `n/a` is that option."""
    if label is None:
        return None
    try:
        return read_label(question, label)
    except ValueError:
        if isinstance(label, str) and label.strip().casefold() in MISSING:
            return None
        raise


def _votes(question: Question, target: Json, dist: list[float] | None, loss: float | None) -> dict[str, Vote]:
    """Unless the target gives them by source, a lone source owns its shares, and every source its loss."""
    labels = target["sources"]
    if not isinstance(labels, dict):
        raise ValueError("`sources` must map each source to its label")
    dists = _by_source(target, "dist_by_source", lambda given: read_dist(question, given))
    losses = _by_source(target, "loss_by_source", read_loss)
    shared_dist = dist if len(labels) == 1 else None
    shared_loss = None if losses else loss
    votes = {}
    for source, label in labels.items():
        option = _option_or_blank(question, label)
        if option is not None:
            votes[plain(source)] = Vote(option, dists.get(source, shared_dist), losses.get(source, shared_loss))
    return votes


def _by_source(target: Json, key: str, read: Callable[[Any], Value]) -> dict[str, Value]:
    given = target.get(key) or {}
    if not isinstance(given, dict):
        raise ValueError(f"`{key}` must be an object with a key for each source")
    return {source: read(value) for source, value in given.items()}
