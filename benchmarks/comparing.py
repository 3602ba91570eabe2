"""Does `compare` call a model against itself a tie, and do its intervals hold the true difference of zero?

usage: python -m benchmarks.comparing [TRIALS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import calibrant
from benchmarks.rig import table
from tests.support.contests import twins

_MEASURES = "nll", "accuracy", "set_size", "automated"


def trial(items, noise, seed):
    first, second = calibrant.compare(twins(seed, items, noise), max_error=0.1).contenders
    intervals = [second.readings[name].interval for name in _MEASURES]
    return first.rank == second.rank, *(low <= 0 <= high for low, high in intervals)


def main(trials=200):
    def row(items, noise):
        shares = np.mean(list(processes.map(partial(trial, items, noise), range(int(trials)))), axis=0)
        return f"{items:,}", f"{noise:g}", *(f"{share:.1%}" for share in shares)

    cases = (100, 0.3), (100, 1), (500, 0.3), (500, 1), (2000, 1)
    with ProcessPoolExecutor() as processes:
        table(
            ("Items", "Jitter", "Tie", "Log loss", "Accuracy", "Set size", "Automated"), (row(*each) for each in cases)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
