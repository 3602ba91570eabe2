"""Does recall hold, with `coverage` and `max_error` in the same requests? And what does it cost on recorded answers?

usage: python -m benchmarks.recall [FITS_FOR_EACH_KIND_OF_LABELS]
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import calibrant
from benchmarks.helpdesk import leave_out_probes
from benchmarks.rig import table
from tests.support.rare import RECALLS, SHARES, audited, summary, trial
from tests.support.shared import shared_rows
from tests.support.worlds import seeded

# For each kind of labels, the positives in the traffic behind them and each answer's chance of a label.
_LABELS = {"Equal": (60, None), "Weighted": (450, audited)}
_SPLITS = 50
_MAX_ERROR = 0.1


def _simulated(processes, fits):
    for name, (positives, chances) in _LABELS.items():
        for share in SHARES:
            one = partial(trial, share=share, positives=positives, chances=chances)
            trials = list(processes.map(one, range(fits // len(SHARES))))
            figures = {level: summary(trials, level) for level in RECALLS}
            yield (
                name,
                f"{share:.0%}",
                *(f"{each.recall:.3f}" for each in figures.values()),
                f"{min(each.coverage for each in figures.values()):.3f}",
                f"{max(each.error for each in figures.values()):.1%}",
                f"{figures[0.9].automated:.0%}",
            )


def _halves(rows, split):
    items = sorted({row.get("item", row["id"]) for row in rows})
    first = set(seeded(split).permutation(items)[: len(items) // 2])
    return ([row for row in rows if (row.get("item", row["id"]) in first) == side] for side in (True, False))


def _on_split(rows, name, split):
    """For no recall and then each level: the recall of yes, the share automated, and its error."""
    warnings.simplefilter("ignore", calibrant.Notice)
    fitting, testing = _halves(rows, split)
    calibration = calibrant.fit(fitting, no_text=True)
    is_yes = np.array([row["targets"][name]["label"] == "yes" for row in testing])
    found = []
    for level in (None, *RECALLS):
        applied = calibrant.apply(testing, calibration, max_error=_MAX_ERROR, recall={name: {"yes": level}})
        answers = [row["response"]["answers"][name] for row in applied]
        automated = np.array([answer["automate"] for answer in answers])
        says_yes = np.array([answer["noul"] > 0.5 for answer in answers])
        is_kept = np.array(["yes" in answer.get("set", ["yes"]) for answer in answers]) & ~(automated & ~says_yes)
        found.append((is_kept[is_yes].mean(), automated.mean(), (automated & (says_yes != is_yes)).mean()))
    return found


def _recorded(processes):
    for title, file in (("TweetEval", "jev-offensive-noul"), ("xSID", "minilm-xsid")):
        rows = shared_rows(file)
        (name,) = {name for row in rows for name, asked in row["questions"].items() if asked["type"] == "noul"}
        rows = [row | {"targets": {name: row["targets"][name]}} for row in rows if name in row["targets"]]
        means = np.mean(list(processes.map(partial(_on_split, rows, name), range(_SPLITS))), axis=0)
        for level, (recall, automated, wrong) in zip((None, *RECALLS), means, strict=True):
            error = f"{wrong / automated:.1%}" if automated else "none"
            yield title, str(level or "none"), f"{recall:.3f}", f"{automated:.0%}", error


def main(fits=1000):
    with ProcessPoolExecutor(initializer=leave_out_probes) as processes:
        recalls = (f"Recall at {level}" for level in RECALLS)
        headings = "Labels", "Positives", *recalls, "Coverage", "Bound broken", "Automated at 0.9"
        table(headings, _simulated(processes, fits))
        table(("Data", "`recall` of yes", "Reached", "Automated", "Its error"), _recorded(processes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
