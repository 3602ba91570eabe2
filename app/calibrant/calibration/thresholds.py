"""Promises as a calibration file holds them."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from calibrant.calibration.file import CohortSpec, RecallSpec, WithheldSpec
from calibrant.promises.coverage import Coverage
from calibrant.promises.error import ErrorBound
from calibrant.promises.promise import Promise, Withheld
from calibrant.promises.recall import Recall, Support

Value = TypeVar("Value")


def promises_in(spec: CohortSpec) -> list[Promise]:
    by_option = (spec.by_option or {}).get("coverage")
    return [
        Coverage(_by_level(spec.coverage), by_option=_by_level(by_option)),
        ErrorBound(_by_level(spec.max_error), shown=_by_level(spec.error_shown)),
        *(_recall_from(int(option), own) for option, own in (spec.recall or {}).items()),
    ]


def fields_for(promises: Iterable[Promise]) -> dict[str, Any]:
    """Those of a CohortSpec."""
    fields: dict[str, Any] = {Coverage.name: {}, ErrorBound.name: {}}
    for promise in promises:
        thresholds = _written(dict(promise.thresholds))
        if isinstance(promise, Recall):
            if promise.support and promise.support.labels:
                fields.setdefault(Recall.name, {})[str(promise.topic.option)] = _recall_spec(promise, thresholds)
            continue
        fields[promise.name] = thresholds
        if isinstance(promise, ErrorBound) and promise.shown:
            fields["error_shown"] = _written(promise.shown)
        if isinstance(promise, Coverage) and promise.by_option:
            by_option = {level: values.tolist() for level, values in promise.by_option.items()}
            fields["by_option"] = {Coverage.name: _written(by_option)}
    return fields


def _recall_from(option: int, spec: RecallSpec) -> Recall:
    withheld = {level: Withheld(each.answers, each.errors) for level, each in _by_level(spec.withheld).items()}
    return Recall(_by_level(spec.thresholds), option, Support(spec.labels, spec.effective), withheld)


def _recall_spec(promise: Recall, thresholds: dict[str, float]) -> RecallSpec:
    withheld = {
        level: WithheldSpec(answers=list(each.answers), errors=list(each.errors))
        for level, each in promise.withheld.items()
    }
    labels, effective = promise.support or Support()
    return RecallSpec(labels=labels, effective=effective, thresholds=thresholds, withheld=_written(withheld) or None)


def _by_level(stored: Mapping[str, Value] | None) -> dict[float, Value]:
    return {float(level): value for level, value in (stored or {}).items()}


def _written(by_level: Mapping[float, Value]) -> dict[str, Value]:
    return {str(level): value for level, value in by_level.items()}
