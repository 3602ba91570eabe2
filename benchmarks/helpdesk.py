"""Do promises hold over a helpdesk's life, and how soon does a false one end? Many histories of each case.

usage: python -m benchmarks.helpdesk [HISTORIES [WORD_OF_A_SCENARIO ...]]     (or the word `delays`)
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.rig import table
from calibrant.fitting import trust
from tests.support.life import SCENARIOS, USUAL, WORSE, Life, Outcome, Scenario

CHANGES = {"Large": WORSE, "Small": replace(USUAL, noise=2.2)}
_FITTING_DAYS = 8
_BATCH = 100
_MOST_BATCHES = 100


def leave_out_probes():
    """No promise rests on them, and they take a third of a small fit."""
    trust.ITEMS_FOR_PROBE = 10**9


def history(name, seed):
    return Life(SCENARIOS[name], seed).run()


def at_once(ticket, random):
    return Outcome(ticket.gold, nights=0) if ticket.reached_a_person else None


def delay(name, seed):
    """The true coverage and error after a change, and the decisions until it is suspended, with no job."""
    life = Life(Scenario(label=at_once, days=_FITTING_DAYS), seed)
    life.run()
    life.scenario = Scenario(CHANGES[name], at_once, tickets_a_day=_BATCH, last_job=0, window_days=10**6)
    life.measure(_FITTING_DAYS)
    truth = life.history.coverage[-1], life.history.error[-1]
    for batch in range(_MOST_BATCHES):
        life.serve(_FITTING_DAYS + batch)
        life.night(_FITTING_DAYS + batch)
        if life.is_suspended:
            return *truth, (batch + 1) * _BATCH
    return *truth, np.inf


def main(count=200, *words):
    seeds = range(int(count))

    def row(name):
        histories = list(processes.map(partial(history, name), seeds, chunksize=5))
        return (
            name,
            f"{np.mean([each.bound_broken() for each in histories]):.1%}",
            f"{np.nanmean([each.mean_coverage() for each in histories]):.3f}",
            f"{np.nanmean([each.mean_recall() for each in histories]):.3f}" if SCENARIOS[name].recall else "",
            f"{np.mean([each.automated[-1] for each in histories]):.0%}",
            f"{np.mean([bool(each.suspended) for each in histories]):.1%}",
        )

    def delay_row(name):
        coverage, error, decisions = zip(*processes.map(partial(delay, name), seeds), strict=True)
        quantiles = np.quantile(decisions, (0.5, 0.9), method="higher")
        return name, f"{np.mean(coverage):.3f}", f"{np.mean(error):.1%}", *(f"{each:,.0f}" for each in quantiles)

    names = [name for name in SCENARIOS if not words or any(word in name for word in words)]
    with ProcessPoolExecutor(initializer=leave_out_probes) as processes:
        if names:
            heads = "Labels", "Bound ever broken", "Coverage", "Recall", "Automated at the end", "Ever suspended"
            table(heads, map(row, names))
        if not words or "delays" in words:
            heads = "Change", "True coverage", "True error", "Median decisions", "9 in 10 within"
            table(heads, map(delay_row, CHANGES))


if __name__ == "__main__":
    main(*sys.argv[1:])
