"""Put some groups into a calibration, and keep its others."""

from collections.abc import Mapping, Set

from calibrant.calibration.file import CalibrationFile, FittedSpec, GroupSpec, ModelSpec, ProbeSpec
from calibrant.calibration.lookup import digest_of
from calibrant.wire.language import fallbacks

_DIGEST_IN_NAME = 8
_MODEL_IN_NAME = 60


def merged(old: CalibrationFile | None, new: CalibrationFile) -> CalibrationFile:
    """The new file, with whatever groups of the old one still have traffic to serve. An imported file has none."""
    if not (old and old.calibrant and new.calibrant):
        return new
    taken = {cell for group in new.calibrant.groups for cell in _cells_of(group)}
    kept = [trimmed for group in old.calibrant.groups if (trimmed := _without(group, taken))]
    kept_names = {name: group.model for group in kept for name in _names_in(group)}
    added = [_named_apart(group, kept_names) for group in new.calibrant.groups]
    groups = [*kept, *added]
    models = {model: _model(old.calibrant, new.calibrant, model) for model in sorted({each.model for each in groups})}
    served = {question for group in groups for question in group.serves}
    known = old.calibrant.questions | new.calibrant.questions
    changes = {
        "groups": groups,
        "models": models,
        "questions": {key: question for key, question in known.items() if key in served},
        "format": max(old.calibrant.format, new.calibrant.format),
    }
    return new.model_copy(update={"calibrant": new.calibrant.model_copy(update=changes)})


def without_groups(file: CalibrationFile, names: Set[str]) -> CalibrationFile:
    """For a file that is then merged. A group goes whole, with its segments."""
    if not file.calibrant:
        return file
    kept = [group for group in file.calibrant.groups if names.isdisjoint(_names_in(group))]
    return file.model_copy(update={"calibrant": file.calibrant.model_copy(update={"groups": kept})})


def with_baseline_of(old: CalibrationFile, new: CalibrationFile) -> CalibrationFile:
    """For a file that gained groups for traffic which has not come yet."""
    if not (old.calibrant and new.calibrant):
        return new
    return new.model_copy(update={"calibrant": new.calibrant.model_copy(update={"baseline": old.calibrant.baseline})})


def overlaps(old: GroupSpec, new: GroupSpec) -> bool:
    trimmed = _without(old, _cells_of(new))
    return trimmed is None or trimmed.serves != old.serves


def _cells_of(group: GroupSpec) -> set[tuple[str, str, str]]:
    """The model, question's key and language of each kind of traffic that it serves."""
    return {(group.model, question, tag) for question, tags in group.serves.items() for tag in tags}


def _without(group: GroupSpec, taken: set[tuple[str, str, str]]) -> GroupSpec | None:
    """A new group for `de` takes `de-at` too, or the old group would go on serving it."""
    serves = {}
    for question, tags in group.serves.items():
        left = [tag for tag in tags if not any((group.model, question, each) in taken for each in fallbacks(tag))]
        if left:
            serves[question] = left
    return group.model_copy(update={"serves": serves}) if serves else None


def _names_in(group: GroupSpec) -> list[str]:
    return list(map(group.name_of, group.cohorts))


def _named_apart(group: GroupSpec, taken: Mapping[str, str]) -> GroupSpec:
    """`taken` has the model of each name in use. Another model's name gains its own, and any other its digest."""
    for name in _names_in(group):
        if name in taken:
            with_model = f"{group.name[:300]}@{group.model[:_MODEL_IN_NAME]}"
            is_free = taken[name] != group.model and not any(each.startswith(with_model) for each in taken)
            with_digest = f"{group.name[:300]}#{digest_of(group)[:_DIGEST_IN_NAME]}"
            return group.model_copy(update={"name": with_model if is_free else with_digest})
    return group


def _model(old: FittedSpec, new: FittedSpec, model: str) -> ModelSpec:
    if model not in old.models or model not in new.models:
        return (old.models | new.models)[model]
    # A probe's buckets are earned at one decision grade, and the file has one.
    old_probes = old.models[model].probes if old.decision_grade == new.decision_grade else []
    new_probes = new.models[model].probes
    return ModelSpec(
        fallbacks=old.models[model].fallbacks | new.models[model].fallbacks,
        probes=[*_for_other_questions(old_probes, new_probes), *new_probes] if new_probes else old_probes,
    )


def _for_other_questions(old: list[ProbeSpec], new: list[ProbeSpec]) -> list[ProbeSpec]:
    """A question that has buckets of its own keeps them, and the probe that earned them, until it gets new ones."""
    renewed = {question for probe in new for question in probe.question_edges}
    kept = []
    for probe in old:
        if edges := {question: own for question, own in probe.question_edges.items() if question not in renewed}:
            kept.append(probe.model_copy(update={"edges": None, "question_edges": edges}))
    return kept
