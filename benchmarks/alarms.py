"""How often do alarms fire on unchanged traffic, and how soon after a change?

usage: python -m benchmarks.alarms [STREAMS]
"""

import sys

import numpy as np

from tests.support.alarms import (
    GROUPS,
    answers_to_notice,
    first_failure,
    labels_to_notice,
    unchanged_stream_alarms,
    xsid,
)
from tests.support.shared import SHARED
from tests.support.worlds import seeded


def main(streams=500):
    runs = [unchanged_stream_alarms(seed) for seed in range(streams)]
    print(f"Of {streams} unchanged streams, {np.mean([any(run.values()) for run in runs]):.1%} ever alarm:")
    print({signal: sum(run[signal] for run in runs) for signal in runs[0]})
    exact = [first_failure(seeded(seed).random(20_000) < 0.1, 0.1, 1, every=1000) for seed in range(streams)]
    print(f"With 20,000 labels and coverage exactly 0.9: {np.mean(list(map(bool, exact))):.1%}")
    for groups in (1, GROUPS):
        for before in (0, 1000, 5000):
            median = np.median([labels_to_notice(seed, before, groups) for seed in range(streams)])
            print(f"Coverage 0.9 to 0.8 after {before} labels, {groups} groups: a median of {median:.0f} labels")
    if SHARED.is_dir():
        english, german = xsid("en"), xsid("de")
        for fitted_on in (None, 400):
            delays = [answers_to_notice(seed, english, german, fitted_on) for seed in range(100)]
            print(
                f"English to German, baseline of {fitted_on or 1000}: median {np.median(delays)}, worst {max(delays)}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
