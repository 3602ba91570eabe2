"""Tell a user how an unseen question differs from a fitted one, and how to keep that one's promises."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import islice

from calibrant.calibration.lookup import Calibrator
from calibrant.wire.identity import tidied
from calibrant.wire.jsontext import dumps, plain
from calibrant.wire.questions import Question, listed, question_from
from calibrant.wire.request import QUESTION_IDS
from calibrant.wire.strings import texts

# Choices: the share of words that two questions of different names must have in common, and bounds on the work.
_CLOSE = 0.7
_MOST_WORDS = 400
_MOST_COMPARED = 200
_MOST_NAMES = 3
_LONGEST_QUOTE = 60


def rewordings(calibrator: Calibrator, unseen: Iterable[tuple[str, Question]]) -> list[str]:
    """A sentence for each of the first few of these named questions that is close to a fitted one."""
    by_name: dict[str, Question] = {}
    for name, question in unseen:
        if calibrator.question_keys.isdisjoint(question.keys.known_as):
            by_name.setdefault(plain(name), question)
    found = (_rewording(calibrator, name, question) for name, question in islice(by_name.items(), 10 * _MOST_NAMES))
    return list(islice(filter(None, found), _MOST_NAMES))


def _rewording(calibrator: Calibrator, name: str, new: Question) -> str | None:
    new_words = _words(new)

    def closeness(candidate: tuple[str, Question]) -> float:
        """A shared name or id makes it close, whatever the words."""
        own_name, old = candidate
        is_meant = own_name == name or (old.id is not None and old.id == new.id)
        return is_meant + SequenceMatcher(None, _words(old), new_words, autojunk=False).ratio()

    namesakes_first = sorted(calibrator.questions.values(), key=lambda spec: spec.name != name)[:_MOST_COMPARED]
    candidates = [(spec.name, question_from(spec.wording)) for spec in namesakes_first]
    nearest = max((each for each in candidates if each[1].type == new.type), key=closeness, default=None)
    if nearest is None or closeness(nearest) < _CLOSE:
        return None
    old_name, old = nearest
    opening = f"{name!r} has no promise, since it differs from the fitted {old_name!r}"
    if old.parts.shape != new.parts.shape:
        return plain(f"{opening}: {_in_shape(old, new)}; undo that, or label the new question and recalibrate")
    ids = dumps({name: old.id or old.parts.lasting_id()}).decode()
    remedy = f'if it means the same, send "{QUESTION_IDS}": {ids} to keep its promises and its labels'
    return plain(f"{opening}: {_in_words(old, new)}; {remedy}")


def _in_shape(old: Question, new: Question) -> str:
    old_options, new_options = tidied(old.parts.options), tidied(new.parts.options)
    changes = []
    if added := [option for option in new_options if option not in old_options]:
        changes.append(f"it adds the options {listed(added)}")
    if dropped := [option for option in old_options if option not in new_options]:
        changes.append(f"it lacks the options {listed(dropped)}")
    if old.modes != new.modes:
        changes.append("it is asked with another `abstain` or `reasoning`")
    return " and ".join(changes) or "its options are in another order"


def _in_words(old: Question, new: Question) -> str:
    if old.id:
        return f"that has the id {old.id!r}"
    old_words, new_words = _words(old), _words(new)
    edits = SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes()
    for operation, old_start, old_end, new_start, new_end in edits:
        if operation != "equal":
            now = _quoted(new_words[new_start:new_end])
            return f"it says {now} where that said {_quoted(old_words[old_start:old_end])}"
    return "it is spaced or laid out otherwise, or differs near its end"


def _words(question: Question) -> list[str]:
    parts = tidied([question.parts.instructions, question.descriptions])
    return " ".join(texts(parts)).split(maxsplit=_MOST_WORDS)[:_MOST_WORDS]


def _quoted(words: list[str]) -> str:
    return repr(" ".join(words)[:_LONGEST_QUOTE]) if words else "nothing"
