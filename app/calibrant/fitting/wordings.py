"""The wordings of the questions that are fitted: keep them in the file, and notice one that keeps changing."""

from collections.abc import Iterable, Iterator

import numpy as np

from calibrant.calibration.file import QuestionSpec
from calibrant.evidence.columns import Evidence
from calibrant.stats.arrays import positions_by
from calibrant.wire.jsontext import dumps
from calibrant.wire.questions import Question

_LONGEST_KEPT = 50_000
# A choice: two wordings are an edit, and more are a habit.
_MANY_WORDINGS = 3


def question_specs(groups: Iterable[Evidence]) -> dict[str, QuestionSpec]:
    """By identity, for groups of one question each."""
    specs = {}
    for evidence in groups:
        variants = [key.question for key in evidence.distinct_traffic()]
        question = min(variants, key=lambda each: (each.id is None, each.key))
        wording = _bare(question) if question.id else question.wording
        if len(wording) <= _LONGEST_KEPT:
            specs[question.identity] = QuestionSpec(name=evidence.name_at(0), wording=wording)
    return specs


def _bare(question: Question) -> str:
    """Under an id the words may be one ticket's own, so only the options are kept."""
    parts = question.parts
    asked = {"type": parts.type, "criteria": dict.fromkeys(parts.options)}
    return dumps([asked, parts.abstain, parts.reasoning, question.id]).decode()


def changing_wordings(evidence: Evidence) -> Iterator[str]:
    """A warning for each name whose labels are split among wordings that recur and have the same options."""
    catalogue = evidence.catalogue
    counts: dict[tuple[str, str], int] = {}
    for at in positions_by(evidence.question):
        code = int(evidence.question[at[0]])
        question = catalogue.questions[code]
        if len(at) > 1 and question.id is None and len(np.unique(evidence.item[at])) > 1:
            alike = catalogue.names[code], question.parts.shape
            counts[alike] = counts.get(alike, 0) + 1
    for (name, _), count in counts.items():
        if count >= _MANY_WORDINGS:
            yield (
                f"{name!r} has {count:,} wordings, which are fitted apart, and the next will have no promise; "
                "if they are one question, give it an id in `question_ids`, in rows and in requests"
            )
