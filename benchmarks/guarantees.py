"""Do fitted promises hold? Fit many times on simulated labels, and measure each fit against the known truth.

usage: python -m benchmarks.guarantees [FITS_FOR_EACH_ROW]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.helpdesk import leave_out_probes
from benchmarks.rig import table
from tests.support.guarantees import LEVELS, TEXT_CASES, study

_FIGURES = (*(f"Coverage at {each}" for each in LEVELS), "Bound broken", "Automated at 0.1")
# Fits with text take longer.
_SHARE_WITH_TEXT = 0.4


def _figures(found):
    coverage = [f"{np.mean(each):.3f}" if (each := found.coverage[level]) else "none" for level in LEVELS]
    worst = max(map(np.mean, found.broken.values()))
    return *coverage, f"{worst:.1%}", f"{np.mean(found.automated[0.1]):.0%}"


def _plain(fits, case):
    items, rounded, copies = case
    kind = "rounded" if rounded else "exact"
    if copies:
        kind = f"4 {'noisy' if copies['jitter'] else 'identical'} copies each"
    return f"{items:,}", kind, *_figures(study(items, rounded, fits, **copies))


def _with_text(fits, name):
    found = study(rounded=True, fits=fits, **TEXT_CASES[name])
    return name, f"{np.mean(found.reads_text):.0%}", *_figures(found)


def main(fits=500):
    cases = [(items, rounded, {}) for items in (20, 50, 150, 500, 2000) for rounded in (True, False)]
    cases += [(60, True, {"copies": 4, "jitter": jitter}) for jitter in (0.0, 1.0)]
    with ProcessPoolExecutor(initializer=leave_out_probes) as processes:
        table(("Items", "Answers", *_FIGURES), processes.map(partial(_plain, fits), cases))
        with_text = partial(_with_text, int(_SHARE_WITH_TEXT * fits))
        table(("Text", "Chosen", *_FIGURES), processes.map(with_text, TEXT_CASES))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
