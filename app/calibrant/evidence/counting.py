"""Which labels count. Fits, alarms, comparisons and reports all ask here.

A promise is about all of a group's traffic, so it may rest only on answers that were picked for labelling without
regard to what they said. Corrections alone, or the tickets that someone found interesting, would make it false.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from calibrant.evidence.columns import Evidence
from calibrant.wire.labelled import CONTESTED, LabelledAnswer, Truth

Sampling: TypeAlias = Literal["random", "other", "all"]


def weight_of(truth: Truth) -> float:
    """How many answers of the traffic a labelled one stands for."""
    return 1.0 if truth.random else 0.0


def counts(truth: Truth) -> bool:
    return weight_of(truth) > 0 and truth.gold != CONTESTED


def counting(answers: Iterable[LabelledAnswer]) -> Iterator[LabelledAnswer]:
    """Those that count, for a reader that need not gather the others."""
    return (answer for answer in answers if counts(answer.truth))


def counted(evidence: Evidence) -> Evidence:
    """Those that count."""
    return settled(weighted(evidence))


def weighted(evidence: Evidence) -> Evidence:
    """Those that count, or would if their sources agreed."""
    return evidence.only(evidence.weight > 0)


def settled(evidence: Evidence) -> Evidence:
    """Without those whose sources tie."""
    return evidence.only(evidence.gold != CONTESTED)


def with_sampling(evidence: Evidence, sampling: Sampling) -> Evidence:
    """For a user who asks for the labels that would not count: in place of those that do, or beside them."""
    if sampling == "random":
        return evidence
    is_other = evidence.weight == 0
    weight_of_random = evidence.weight if sampling == "all" else 0.0
    return replace(evidence, weight=np.where(is_other, 1.0, weight_of_random))
