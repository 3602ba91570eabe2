"""Draw reports as HTML. The dashboard builds on the same templates."""

import json
import time
from datetime import datetime
from hashlib import blake2b
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from calibrant.promises.kinds import KINDS
from calibrant.reports.figures import GroupSection
from calibrant.reports.notices import notices_of
from calibrant.wire.jsontext import dumps, plain
from calibrant.wire.moments import written

ABSENT = "–"
# A band with fewer answers is drawn faintly.
THIN = 30
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "ece": "Calibration error (ECE)",
    "ece_debiased": "ECE, debiased",
    "brier": "Brier",
    "binary_brier": "Binary Brier",
    "nll": "Log loss",
    "auroc": "AUROC",
    "coverage_at_5": "Share at 5% error, in hindsight",
    "soft_brier": "Soft Brier",
    "tvd": "Total variation",
    "kl_to_gold": "KL to soft labels",
}


def number(value: float | None, places: int = 3) -> str:
    return ABSENT if value is None else f"{value:,.{places}f}"


def percent(value: float | None, places: int = 1) -> str:
    return ABSENT if value is None else f"{value:.{places}%}"


def environment(*packages: str) -> Environment:
    """Templates from the packages and then from here. Every value is escaped."""
    loader = ChoiceLoader([PackageLoader(package) for package in (*packages, "calibrant.reports")])
    made = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    filters: dict[str, Any] = {
        "number": number,
        "percent": percent,
        "whole": lambda value: number(value, 0),
        "level": lambda value: f"{value * 100:g}%",
        "when": _when,
        "text": _text,
        "anchor": _anchor,
    }
    made.filters |= filters
    made.globals |= {"KINDS": KINDS, "THIN": THIN, "notices_of": notices_of, "METRIC_NAMES": METRIC_NAMES}
    return made


def as_html(template: str, *, framed: bool, **values: object) -> str:
    """One page that needs nothing else. A `framed` one is for an iframe's `srcdoc`."""
    return plain(environment().get_template(template).render(values, framed=framed, now=time.time()))


def _when(moment: float | datetime, layout: str = "%Y-%m-%d %H:%M UTC") -> str:
    return (moment if isinstance(moment, datetime) else written(moment)).strftime(layout)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _anchor(group: GroupSection) -> str:
    """The same in every report, whichever other groups it has."""
    return blake2b(dumps([group.key, group.language, group.model]), digest_size=5).hexdigest()
