"""Feed new decisions from the log to each group's window."""

import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from calibrant.calibration.baseline import Signal
from calibrant.calibration.lookup import ALL_TRAFFIC, Calibrator
from calibrant.monitoring.readings import Reading, to_json, window_keys
from calibrant.monitoring.window import Window
from calibrant.store import decisions, watches
from calibrant.store.calibrations import Activation
from calibrant.store.database import Database
from calibrant.store.decisions import Logged, Reader, Where
from calibrant.store.records import id_at, just_after
from calibrant.store.watches import POSITION, Watch
from calibrant.telemetry import log
from calibrant.wire.answers import Answer
from calibrant.wire.jsontext import plain

# Ids are made just before their commit, so one this old has no stragglers behind it.
_SETTLED_SECONDS = 1.0
_REREAD_SECONDS = 60
# Past this many decisions in a step, only the newest are read.
_MOST_IN_A_STEP = 1500
# A group's window watches confidence, choice and language.
_SIGNALS = 3
# The end of an id is random, and the same for every monitor that reads it.
_RANDOM_END = slice(-6, None)
# Drift raises a group's audit rate by this factor, up to this rate.
_AUDIT_FACTOR = 5
_HIGHEST_AUDIT_RATE = 0.25


@dataclass
class _Arrived:
    """New answers of one group: a list for each signal, and a code for each answer's item."""

    signals: dict[Signal, list[Any]] = field(default_factory=lambda: defaultdict(list))
    items: list[int] = field(default_factory=list)


def step(
    database: Database, activation: Activation, calibrator: Calibrator, shown: list[Reading], audit_rate: float
) -> None:
    """`shown` are the readings so far, for the history of drift."""
    position = watches.load(database, [POSITION]).get(POSITION)
    if position and position.activation_id > activation.id:
        return
    read_through = position.state if position else None
    now = time.time()
    if read_through and read_through > id_at(now + _SETTLED_SECONDS):
        # The clock was ahead, and has been put right. A window counts an item once, however often it is read.
        read_through = id_at(now - _REREAD_SECONDS)
    last = decisions.id_from_end(database, Where(after=read_through, until=now - _SETTLED_SECONDS), 0)
    if not last:
        return
    new = Where(after=read_through, before=just_after(last))
    periods = watches.count_by_minute(database, new)
    if not periods:
        return

    keys = window_keys(calibrator)
    arrived = _arrivals(_newest_served(database, new, activation))
    stored = watches.load(database, [keys[group] for group in arrived])
    tests = _SIGNALS * (len(calibrator.groups) + 1)
    raised_rate = min(_AUDIT_FACTOR * audit_rate, _HIGHEST_AUDIT_RATE)
    changed = [Watch(POSITION, activation.id, "[]", last)]
    renewed: list[Reading] = []
    for group, new_answers in arrived.items():
        watch = stored.get(keys[group])
        window = Window.model_validate_json(watch.state) if watch else Window(baseline=calibrator.baselines.get(group))
        was_watchful = window.is_watchful
        window.observe(new_answers.signals, new_answers.items)
        readings = window.readings(group, tests)
        if group != ALL_TRAFFIC and raised_rate > audit_rate and readings:
            readings.append(Reading("raised_audit_rate", group, "", raised_rate if window.is_watchful else 0))
            if window.is_watchful != was_watchful:
                log.info("the audit rate of %s is now %g", group, raised_rate if window.is_watchful else audit_rate)
        renewed += readings
        changed.append(Watch(keys[group], activation.id, to_json(readings), window.model_dump_json()))

    kept = [each for each in shown if each.group not in arrived or each.detail not in arrived[each.group].signals]
    shown = kept + renewed
    drift = max((each.value for each in shown if each.series == "drift_score"), default=None)
    alarm = any(each.value for each in shown if each.series == "drift_alarm")
    periods[-1] = periods[-1]._replace(drift=drift, alarm=int(alarm))
    watches.advance(database, position, changed, periods)


def _newest_served(database: Database, new: Where, activation: Activation) -> Iterable[Logged]:
    """Those of the new decisions that this activation served, up to the most in a step."""
    bounds = [new.after, decisions.id_from_end(database, new, _MOST_IN_A_STEP)]
    if activation.activated_at < time.time():
        bounds.append(id_at(activation.activated_at))
    newest = Reader(database, with_labels=False).scan(replace(new, after=max(filter(None, bounds), default=None)))
    return (logged for logged in newest if logged.decision.calibration_id == activation.calibration_id)


def _arrivals(recent: Iterable[Logged]) -> dict[str, _Arrived]:
    """By group, one answer from each decision: its answers share a state, so together they are not more evidence."""
    found: dict[str, _Arrived] = defaultdict(_Arrived)
    for logged in recent:
        decision = logged.decision
        by_group: dict[str, list[Answer]] = defaultdict(list)
        for served, answer in logged.labelable():
            if served.group:
                by_group[served.group].append(answer)
        item = zlib.crc32((decision.reference or decision.fingerprint or decision.id).encode())
        for group, answers in by_group.items():
            drawn = answers[int(decision.id[_RANDOM_END], 16) % len(answers)]
            arrived = found[group]
            arrived.items.append(item)
            arrived.signals["confidence"].append(drawn.raw[drawn.top])
            arrived.signals["choice"].append(plain(drawn.question.options[drawn.top]))
            arrived.signals["language"].append(decision.language)
        arrived = found[ALL_TRAFFIC]
        arrived.items.append(item)
        arrived.signals["language"].append(decision.language)
        arrived.signals["model"].append(decision.model)
    return found
