"""Does the forecast's range hold what a later fit on more labels automates? On recorded answers.

usage: python -m benchmarks.forecast [TRIALS_FOR_EACH_ROW]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np

from benchmarks.helpdesk import leave_out_probes
from benchmarks.rig import table
from calibrant.calibration.lookup import calibrator_from
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.promises.asks import Ask
from calibrant.promises.error import ErrorBound
from calibrant.reports.evaluation import evaluate
from calibrant.stats.forecast import MULTIPLES
from tests.support.shared import SHARED
from tests.support.worlds import labelled_in, seeded

# A file, the labels of the first fit, and whether it may read text.
CASES = (
    ("large/bank-strong", 200, True),
    ("large/bank-strong", 500, True),
    ("large/bank-strong", 500, False),
    ("large/bank-weak", 400, True),
    ("large/bank-weak", 800, False),
    ("large/jev-clinc150", 200, True),
    ("minilm-banking77", 200, True),
    ("jev-offensive-noul", 50, False),
)
_MOST_TESTED = 4000


@cache
def recorded(name, words):
    return collect(labelled_in(SHARED / f"data/{name}.jsonl.gz"), words=words)


def trial(name, labels, words, seed):
    """For each level and multiple: whether the range held, and its width."""
    evidence = recorded(name, words)
    order = seeded(seed).permutation(len(evidence))
    tested = evidence.take(order[labels * MULTIPLES[-1] :][:_MOST_TESTED])
    forecast = fit(evidence.take(order[:labels])).groups[0].forecast
    asks = [Ask(ErrorBound, level) for level in forecast]
    found = []
    for at, multiple in enumerate(MULTIPLES):
        later = calibrator_from(fit(evidence.take(order[: labels * multiple])).file)
        outcomes = evaluate(tested, lambda _, later=later: later, asks).outcomes
        for ask in asks:
            prospect = forecast[ask.level][at]
            found.append((prospect.low <= outcomes[ask].about.mean() <= prospect.high, prospect.high - prospect.low))
    return found


def main(trials=10):
    def row(name, labels, words):
        held, width = np.mean(list(processes.map(partial(trial, name, labels, words), range(trials))), axis=(0, 1))
        return name, f"{labels:,}", "yes" if words else "no", f"{held:.0%}", f"{100 * width:.0f} points"

    with ProcessPoolExecutor(initializer=leave_out_probes) as processes:
        table(("Rows", "Labels", "Text", "Range held", "Its width"), (row(*case) for case in CASES))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
