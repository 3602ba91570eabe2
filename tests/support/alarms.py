"""Simulated streams of answers and labels, read by the monitor's own tests."""

from itertools import count

import numpy as np

from calibrant.calibration.baseline import summarise
from calibrant.monitoring.window import Window
from calibrant.promises.asks import Ask
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.stats import betting
from calibrant.stats.arrays import pick
from tests.support.shared import shared_rows
from tests.support.worlds import World, fitted, seeded

GROUPS = 10
_ITEMS = count()
WORLD = World("choice", 16, signal=4, noise=1.5, lean=1.5)


def signals(raw):
    return {"confidence": raw.max(axis=1).tolist(), "choice": list(map(str, raw.argmax(axis=1).tolist()))}


def first_alarm(window, raw, every):
    """How many of the answers had been seen when an alarm first showed."""
    for start in range(0, len(raw), every):
        part = raw[start : start + every]
        window.observe(signals(part), [next(_ITEMS) for _ in part])
        if any(each.value for each in window.readings("group", 3 * (GROUPS + 1)) if each.series == "drift_alarm"):
            return start + every
    return None


def unchanged_stream_alarms(seed, answers=100_000, labelled=5000, fitted_on=400):
    """One group under a real fit, read every 100 answers and as labels come, with no other group to share the risk."""
    random = seeded(seed)
    route = fitted(WORLD.answers(random, fitted_on)).route(WORLD.traffic())
    raw, _, gold = WORLD.draw(random, answers)
    window = Window(baseline=summarise(signals(WORLD.draw(random, fitted_on)[0]), fitted_on))
    raw, gold, unlabelled = raw[:labelled], gold[:labelled], raw
    calibrated = route.calibrate(raw, raw.argmax(axis=1), WORLD.question.ordered)
    confidence = pick(calibrated.probabilities, calibrated.top)
    right = (calibrated.top == gold).astype(float)

    def failures(ask):
        tally = ask.judge(route.decide(calibrated, ask).fate(calibrated.top, gold))
        return tally.failed[tally.about]

    missed = failures(Ask(Coverage, 0.9))
    wrong = failures(Ask(ErrorBound, 0.1))
    return {
        "without labels": bool(first_alarm(window, unlabelled, 100)),
        "coverage": bool(first_failure(missed, 0.1, 2, every=250, fitted_on=fitted_on)),
        "automated error": bool(first_failure(wrong, 0.1, 2, every=250, fitted_on=fitted_on)),
        "ece": any(betting.is_miscalibrated(confidence[:n], right[:n], 1) for n in range(50, labelled, 50)),
    }


def fails_too_often(failed, promised, tests, fitted_on=2000):
    labels = len(failed)
    tolerated = betting.tolerated_rate(promised, fitted_on)
    return betting.start_of_failure(1.0 * failed, np.ones(labels), np.arange(labels), tolerated, 3 * tests) is not None


def first_failure(failed, promised, tests, start=0, every=10, fitted_on=2000):
    looks = range(start + every, len(failed) + 1, every)
    return next((n - start for n in looks if fails_too_often(failed[:n], promised, tests, fitted_on)), None)


def labels_to_notice(seed, before, groups):
    """Coverage falls from 0.9 to 0.8 after `before` labels."""
    failed = seeded(seed).random(before + 3000) < np.repeat([0.1, 0.2], [before, 3000])
    return first_failure(failed, 0.1, groups, before, 20) or np.inf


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
