"""How often do alarms fire on unchanged traffic, and how soon after a change?

usage: python -m benchmarks.alarms [STREAMS]
"""

import sys

import numpy as np

from calibrant.calibration.baseline import summarise
from calibrant.monitoring.window import Window
from calibrant.stats import betting
from calibrant.stats.arrays import pick
from calibrant.stats.conformal import scores
from tests.support.shared import SHARED, shared_rows
from tests.support.worlds import World, fitted, seeded

GROUPS = 10
WORLD = World("choice", 16, signal=4, noise=1.5, lean=1.5)


def signals(raw):
    return {"confidence": raw.max(axis=1).tolist(), "choice": list(map(str, raw.argmax(axis=1).tolist()))}


def first_alarm(window, raw, every):
    """How many of the answers had been seen when an alarm first showed."""
    for start in range(0, len(raw), every):
        window.observe(signals(raw[start : start + every]))
        if any(each.value for each in window.readings("group", 3 * (GROUPS + 1)) if each.series == "drift_alarm"):
            return start + every
    return None


def unchanged_stream_alarms(seed, answers=100_000, labelled=5000, fitted_on=400):
    """One group under a real fit, read every 100 answers and every 10 labels, with no other group to share the risk."""
    random = seeded(seed)
    route = fitted(WORLD.answers(random, fitted_on)).route(WORLD.model, WORLD.question, "en")
    raw, _, gold = WORLD.draw(random, answers)
    window = Window(baseline=summarise(signals(WORLD.draw(random, fitted_on)[0]), fitted_on))
    raw, gold, unlabelled = raw[:labelled], gold[:labelled], raw
    top = raw.argmax(axis=1)
    probabilities, belief = route.scaling(raw, top)
    confidence, right = pick(probabilities, top), (top == gold).astype(float)
    missed = scores(belief, 0, top, gold) < route.group.coverage.at_least(0.9)[1]
    wrong = right[confidence >= (route.group.max_error.at_most(0.1) or (0, 2))[1]] == 0
    return {
        "without labels": bool(first_alarm(window, unlabelled, 100)),
        "coverage": bool(first_failure(missed, 0.1, 2)),
        "automated error": bool(first_failure(wrong, 0.1, 2)),
        "ece": any(betting.is_miscalibrated(confidence[:n], right[:n], 1) for n in range(50, labelled, 50)),
    }


def first_failure(failed, promised, tests, start=0, every=10):
    looks = range(start + every, len(failed) + 1, every)
    return next((n - start for n in looks if betting.fails_too_often(failed[:n], promised, tests)), None)


def labels_to_notice(seed, before, groups):
    """Coverage falls from 0.9 to 0.8 after `before` labels."""
    failed = seeded(seed).random(before + 3000) < np.repeat([0.1, 0.2], [before, 3000])
    return first_failure(failed, 0.1, groups, before, 5) or np.inf


def answers_to_notice(seed, english, german, fitted_on):
    """English answers give way to German ones. Without `fitted_on`, the first thousand are the baseline."""
    random = seeded(seed)
    known, rest = np.split(random.permutation(english), [fitted_on or 0])
    window = Window(baseline=summarise(signals(known), fitted_on) if fitted_on else None)
    first_alarm(window, random.choice(rest, 3000), 3000)
    return first_alarm(window, random.permutation(german), 10) or np.inf


def xsid(language):
    tables = [
        row["response"]["answers"]["intent"]["probabilities"]
        for row in shared_rows("minilm-xsid")
        if row["lang"] == language
    ]
    return np.array([list(table.values()) for table in tables])


def main(streams=500):
    runs = [unchanged_stream_alarms(seed) for seed in range(streams)]
    print(f"Of {streams} unchanged streams, {np.mean([any(run.values()) for run in runs]):.1%} ever alarm:")
    print({signal: sum(run[signal] for run in runs) for signal in runs[0]})
    exact = [first_failure(seeded(seed).random(100_000) < 0.1, 0.1, 1, every=20) for seed in range(streams)]
    print(f"With all 100,000 labelled and coverage exactly 0.9: {np.mean(list(map(bool, exact))):.1%}")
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
