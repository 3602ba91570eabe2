"""Is the promise holding, and what should be done now?"""

from collections import Counter
from itertools import islice
from typing import Literal, NamedTuple

from calibrant.calibration.lookup import ALL_TRAFFIC, Calibrator
from calibrant.calibration.rewording import rewordings
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.monitoring.status import GroupStatus
from calibrant.reports.promises import thin_audit_warning
from calibrant.store import decisions
from calibrant.store.database import Database
from calibrant.store.decisions import EVERYTHING, Reader
from calibrant.wire.served import NOTE_MEANINGS, Note, Served

HOLDING = "The promise is holding"

_RECENT_ANSWERS = 500
_MOST_LISTED = 3
_TOO_MANY_UNPROMISED = 0.2
_LABEL_AND_REFIT = "Send the outcomes of that traffic, then recalibrate."
# The notes of answers that lack a promise, each with its remedy.
_UNPROMISED: dict[Note, str] = {
    "unseen_model": f"{_LABEL_AND_REFIT} With logged states, `calibrant recalibrate --reask MODEL` does it at once.",
    "unseen_question": _LABEL_AND_REFIT,
    "unseen_language": _LABEL_AND_REFIT,
    "needs_text": "Send each ticket's text, or recalibrate with --no-text.",
    "level_not_fitted": "Ask for a level that it has, or recalibrate on more labels.",
}


class Headline(NamedTuple):
    tone: Literal["good", "bad", "warn", "idle"]
    text: str
    advice: str
    step: Literal["send", "label", "recalibrate", "levels", "report"] | None


def recent_answers(database: Database, calibration: int | None) -> list[Served]:
    """The latest, if this calibration served them."""
    recent = islice(Reader(database, with_labels=False).scan(EVERYTHING, newest_first=True), _RECENT_ANSWERS)
    own = (logged for logged in recent if logged.decision.calibration_id == calibration)
    return list(islice((served for logged in own for served in logged.answers), _RECENT_ANSWERS))


def warnings(calibrator: Calibrator, groups: list[GroupStatus], recent: list[Served]) -> list[str]:
    unseen = [(each.name, each.answer.question) for each in recent if each.answer and each.note == "unseen_question"]
    thin = [thin_audit_warning(group.name, option) for group in groups for option in group.unchecked]
    return [*(f"{sentence}." for sentence in rewordings(calibrator, unseen)), *thin[:_MOST_LISTED]]


def headline(
    database: Database, calibration: int | None, groups: list[GroupStatus], counted: int, recent: list[Served]
) -> Headline:
    """`counted` is how many items have a recent label that counts."""
    if not decisions.count(database, EVERYTHING, 1):
        advice = "Point a client's base URL at this service. Every decision is logged, calibrated or not."
        return Headline("idle", "No decisions yet", advice, "send")
    if calibration is None and counted < ITEMS_FOR_QUESTION:
        advice = f"A first fit needs {ITEMS_FOR_QUESTION} tickets whose labels count, and has {counted}."
        return Headline("idle", "Collecting: nothing is promised yet", advice, "label")
    if calibration is None:
        return Headline(
            "idle", "Answers are raw, and ready to be calibrated", "Enough labels count for a fit.", "recalibrate"
        )
    return _on_failure(groups) or _on_traffic(recent, groups) or _on_promises(groups)


def _on_failure(groups: list[GroupStatus]) -> Headline | None:
    if stopped := [each.name for each in groups if any(one.origin == "evidence" for one in each.suspensions)]:
        advice = (
            f"Labels show more failures than promised in {_listed(stopped)}. Nothing there is automated, and sets are "
            "wider, until a recalibration or later labels earn the promise again."
        )
        return Headline("bad", "The promise is broken, and suspended", advice, "recalibrate")
    if failing := [each.name for each in groups if each.verdict == "failing"]:
        advice = f"Labels show more failures than promised in {_listed(failing)}. It is suspended if more confirm it."
        return Headline("bad", "The promise is failing", advice, "recalibrate")
    if by_hand := [each.name for each in groups if each.suspensions]:
        advice = f"An operator stopped it in {_listed(by_hand)}. It stays off until that is lifted below."
        return Headline("warn", "Automation is suspended by hand", advice, None)
    return None


def _on_traffic(recent: list[Served], groups: list[GroupStatus]) -> Headline | None:
    # An answer that got one promise and not another does not lack a promise.
    partly = [each for each in recent if each.note == "level_not_fitted" and any(g.made for g in each.grants.values())]
    notes = Counter(served.note for served in recent) - Counter(served.note for served in partly)
    missed = sum(notes[note] for note in _UNPROMISED)
    if missed > _TOO_MANY_UNPROMISED * len(recent):
        cause = max(_UNPROMISED, key=notes.__getitem__)
        advice = f"The usual such answer {NOTE_MEANINGS[cause]}. {_UNPROMISED[cause]}"
        text = f"{missed / len(recent):.0%} of recent answers lack a promise"
        return Headline("warn", text, advice, "levels" if cause in ("level_not_fitted", "needs_text") else "label")
    if changed := [each.name for each in groups if set(each.alarms) - {"ece"}]:
        advice = (
            f"Answers in {_listed(changed)} no longer look as they did. Their labels will show if the promise holds."
        )
        return Headline("warn", "Traffic has changed", advice, "label")
    if skewed := [each.name for each in groups if each.alarms]:
        advice = f"Stated confidence in {_listed(skewed)} misses how often answers prove right. Recalibrate."
        return Headline("warn", "Probabilities are off", advice, "recalibrate")
    if len(partly) > _TOO_MANY_UNPROMISED * len(recent):
        share = f"{len(partly) / len(recent):.0%}"
        advice = f"{share} of recent answers got only part of what they asked. Automation takes hundreds of labels."
        return Headline("idle", "Some promises need more labels", advice, "levels")
    return None


def _on_promises(groups: list[GroupStatus]) -> Headline:
    checked = [each for each in groups if each.verdict]
    if not checked:
        advice = "A group is checked once 20 labels count that it was not fitted on."
        return Headline("idle", "The promise is not checked yet", advice, "label")
    if undecided := [each.name for each in groups if each.verdict == "undecided" or each.is_unmeasured]:
        advice = (
            f"The labels in {_listed(undecided)} show no failure, and are too few to rule one out. Keep them coming."
        )
        return Headline("idle", "The promise is undecided", advice, "label")
    advice = f"{sum(each.labels for each in checked):,} labels rule out a shortfall that matters. Keep them coming."
    return Headline("good", HOLDING, advice, "report")


def _listed(names: list[str]) -> str:
    names = ["all traffic" if name == ALL_TRAFFIC else name for name in names]
    listed = ", ".join(names[:_MOST_LISTED])
    return f"{listed} and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else listed
