"""How much review work there is, and how much is worth doing."""

from functools import partial

from calibrant.calibration.groups import Group
from calibrant.feedback.receipts import Counted, counted_lately
from calibrant.fitting.grouping import ITEMS_FOR_QUESTION
from calibrant.promises.error import ErrorBound
from calibrant.store import labels
from calibrant.store.database import Database
from calibrant.store.decisions import Where, count
from calibrant.web.cache import PATIENCE_SECONDS
from calibrant.web.context import Parts
from calibrant.wire.served import Served
from calibrant.wire.traffic import TrafficKey

_MOST_COUNTED = 1000
# A smaller gain in the share automated is within the forecast's own rounding.
_LEAST_GAIN = 0.02
# The next ticket must not wait for a count.
_PATIENCE_SECONDS = 0.03


def waiting(database: Database) -> str:
    """How many decisions, as text. It is blank if there are none."""
    found = count(database, Where(awaiting_review=True), _MOST_COUNTED)
    return f"{found:,}{'+' if found == _MOST_COUNTED else ''}" if found else ""


def lately_counted(worker: Parts, patience: float = PATIENCE_SECONDS) -> Counted | None:
    database = worker.runtime.database
    work = partial(counted_lately, database)
    return worker.background.latest("counted", labels.version(database), work, patience).value


def worth_of_labels(worker: Parts, traffic: TrafficKey, served: Served) -> str:
    """How many more are worth giving for answers like this one."""
    runtime = worker.runtime
    activation, calibrator, _ = runtime.active.now
    group = calibrator.route(traffic).group
    if group and group.scope != "imported":
        since_fit = (
            each.value for each in runtime.readings if (each.series, each.group) == ("observed_labels", group.name)
        )
        return _to_group(group, served, int(next(since_fit, 0)))
    if activation.calibration_id:
        return f"A question gets promises of its own from {ITEMS_FOR_QUESTION} labelled tickets."
    counted = lately_counted(worker, patience=_PATIENCE_SECONDS)
    needed = ITEMS_FOR_QUESTION - (counted.items if counted else 0)
    if needed > 0:
        return f"A first fit needs {needed} more labelled tickets."
    return "There are enough labels for a first fit, and automation usually takes several hundred."


def _to_group(group: Group, served: Served, since_fit: int) -> str:
    grant = served.grants.get(ErrorBound.name)
    by_level = group.forecast or {}
    level = min(by_level, key=lambda each: abs(float(each) - (grant.level if grant else 0)), default=None)
    if level is None:
        return f"Its fit rests on {group.items:,} tickets. More labels check its promise, and tighten the next fit."
    now, *prospects = by_level[level]
    gaining = next((each for each in prospects if each.likely - now.likely >= _LEAST_GAIN), None)
    if gaining is None:
        return "More labels would automate little more here, but they are what checks the promise."
    more = (gaining.multiple - 1) * group.items - since_fit
    labels_needed = f"About {more:,} more labels" if more > 0 else "A recalibration on the labels so far"
    shares = f"from {now.likely:.0%} to about {gaining.likely:.0%}"
    return f"{labels_needed} would raise the share automated at {float(level):.0%} error {shares}."
