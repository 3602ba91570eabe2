"""Leave out labels from before answers got worse: a promise fitted on both sides of a change holds on neither."""

import numpy as np

from calibrant.fitting.sample import Sample
from calibrant.stats.arrays import Bools, first_of_each, positions_by
from calibrant.stats.shift import last_rise


def since_last_change(sample: Sample) -> Bools:
    """Which answers (oldest first) to keep, for each model, question and language."""
    keep = np.ones(len(sample), np.bool_)
    on_truth = sample.cells[sample.raw_at + sample.gold]
    for cell in positions_by(sample.model, sample.question, sample.language):
        once = cell[first_of_each(sample.item[cell])]
        wrong = sample.top[once] != sample.gold[once]
        badly_wrong = on_truth[once] <= np.quantile(on_truth[once], 0.1)
        start = max(last_rise(wrong), last_rise(wrong & badly_wrong))
        keep[cell[cell < once[start]]] = False
    return keep
