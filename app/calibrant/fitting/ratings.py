"""Choose what counts as decision-grade from people's ratings of answers."""

import numpy as np

from calibrant.errors import Invalid
from calibrant.stats.metrics import error_curve
from calibrant.wire.records import read_records

_IS_GOOD = {"good": 1.0, "true": 1.0, "yes": 1.0, "1": 1.0, "bad": 0.0, "false": 0.0, "no": 0.0, "0": 0.0}


def grade_from_ratings(content: bytes) -> float:
    """The distance at or below which "good" is predicted with the best F1."""
    distances = []
    good = []
    for record in read_records(content, "ratings", (("tvd",), ("rating",)), ()):
        rating = str(record.fields.get("rating")).lower()
        try:
            distance = record.number("tvd")
            if type(distance) not in (int, float) or not 0 <= distance <= 1 or rating not in _IS_GOOD:
                raise ValueError("`tvd` must be a number from 0 to 1, and `rating` good or bad")
        except ValueError as error:
            raise Invalid.at((record.row,), f"row {record.row}: {error}") from None
        distances.append(distance)
        good.append(_IS_GOOD[rating])
    if len(set(good)) < 2:
        raise Invalid.at((), "the ratings must include both good and bad answers; rate more")
    # The curve runs from the highest value down, so it is given the distances negated.
    cuts, share_called_good, share_of_those_bad = error_curve(-np.array(distances, np.float64), np.array(good))
    true_positives = share_called_good * (1 - share_of_those_bad)
    half_f1 = true_positives / (share_called_good + np.mean(good))
    return abs(float(cuts[np.argmax(half_f1)]))
