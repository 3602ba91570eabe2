"""Feed new decisions from the log to each group's window."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from calibrant.calibration.baseline import Signal
from calibrant.calibration.lookup import ALL_TRAFFIC, Calibrator
from calibrant.monitoring.readings import Reading, to_json
from calibrant.monitoring.window import Window
from calibrant.store import decisions, watches
from calibrant.store.calibrations import Activation
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.records import id_at, just_after
from calibrant.store.watches import POSITION, Period, Watch

# Ids are made just before their commit, so one this old has no stragglers behind it.
_SETTLED_SECONDS = 1.0
# Past this many decisions in a step, only the newest are read.
_MOST_IN_A_STEP = 4000
_SIGNALS = 3


def step(database: Database, activation: Activation, calibration: Calibrator, shown: list[Reading]) -> None:
    """`shown` are the readings so far, for the history of drift."""
    position = watches.load(database, [POSITION]).get(POSITION)
    new = Where(after=position.state if position else None, until=time.time() - _SETTLED_SECONDS)
    if (position and position.activation_id > activation.id) or not (last := decisions.id_from_end(database, new, 0)):
        return
    new = replace(new, until=None, before=just_after(last))
    periods = watches.count_by_minute(database, new)
    lows = new.after, decisions.id_from_end(database, new, _MOST_IN_A_STEP), id_at(activation.activated_at)
    recent = Reader(database, with_labels=False).scan(replace(new, after=max(filter(None, lows))))
    arrived = _signals(each for each in recent if each.decision.calibration_id == activation.calibration_id)
    stored = watches.load(database, [f"group {name}" for name in arrived])
    changed = [Watch(POSITION, activation.id, "[]", last)]
    for name, signals in arrived.items():
        watch = stored.get(key := f"group {name}")
        if watch and watch.activation_id == activation.id:
            window = Window.model_validate_json(watch.state)
        else:
            window = Window(baseline=calibration.baselines.get(name))
        window.observe(signals)
        readings = window.readings(name, _SIGNALS * (len(calibration.groups) + 1))
        shown = [each for each in shown if each.group != name or each.detail not in signals] + readings
        changed.append(Watch(key, activation.id, to_json(readings), window.model_dump_json()))
    if periods:
        drift = max((each.value for each in shown if each.series == "drift_score"), default=None)
        alarm = any(each.value for each in shown if each.series == "drift_alarm")
        periods[-1] = Period(*periods[-1][:2], drift, int(alarm))
        watches.advance(database, position, changed, periods)


def _signals(recent: Iterable[Logged]) -> dict[str, dict[Signal, list[Any]]]:
    """By group, one answer from each decision: its answers share a state, so together they are not more evidence."""
    drawn: dict[str, list[tuple[float, str, str]]] = defaultdict(list)
    languages, models = [], []
    for decision, answers, _ in recent:
        languages.append(language := decision.language)
        models.append(decision.model)
        by_group = defaultdict(list)
        for served, question in answers:
            if served.group and question:
                by_group[served.group].append((served.raw[served.raw_top], question.options[served.raw_top], language))
        for group, candidates in by_group.items():
            drawn[group].append(candidates[int(decision.id[-6:], 16) % len(candidates)])
    names: tuple[Signal, ...] = ("confidence", "choice", "language")
    found = {group: dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)) for group, rows in drawn.items()}
    return found | ({ALL_TRAFFIC: {"language": languages, "model": models}} if models else {})
