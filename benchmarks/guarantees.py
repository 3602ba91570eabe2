"""Do fitted promises hold? Fit many times on simulated labels, and measure each fit against the known truth.

usage: python -m benchmarks.guarantees [FITS_FOR_EACH_ROW]
"""

import sys

import numpy as np

from tests.support.guarantees import LEVELS, study


def main(fits=500):
    print(
        "| Items | Answers |",
        " | ".join(f"Coverage at {each}" for each in LEVELS),
        "| Bound broken | Automated at 0.1 |",
    )
    print("|---" * (len(LEVELS) + 4) + "|")
    cases = [(items, rounded, {}) for items in (20, 50, 150, 500, 2000) for rounded in (True, False)]
    cases += [(60, True, {"copies": 4, "jitter": jitter}) for jitter in (0.0, 1.0)]
    for items, rounded, copies in cases:
        coverage, broken, automated, _ = study(items, rounded, fits, **copies)
        kind = "rounded" if rounded else "exact"
        if copies:
            kind = f"4 {'noisy' if copies['jitter'] else 'identical'} copies each"
        cells = [f"{np.mean(each):.3f}" if (each := coverage[level]) else "none" for level in LEVELS]
        worst = max(map(np.mean, broken.values()))
        print(f"| {items:,} | {kind} | {' | '.join(cells)} | {worst:.1%} | {np.mean(automated[0.1]):.0%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
