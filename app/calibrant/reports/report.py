"""Assemble the report. Each section is measured by itself, so that only one is in memory at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import Sampling, counted, settled, weighted, with_sampling
from calibrant.promises.asks import every_ask
from calibrant.reports import hindsight, promises
from calibrant.reports.certainty import BAND, CertaintyAudit
from calibrant.reports.evaluation import CalibratorById, View, evaluate
from calibrant.reports.figures import GroupSection, Measures, Metrics, Report, Section
from calibrant.reports.flattery import flattered_groups
from calibrant.reports.keys import answer_keys, compared_sources
from calibrant.reports.reliability import measures, metrics, yardsticks
from calibrant.reports.trust import TrustAudit
from calibrant.stats.arrays import Bools, Ints, positions_by
from calibrant.wire.jsontext import plain
from calibrant.wire.labelled import CONTESTED, LabelledAnswer
from calibrant.wire.questions import TYPES, YES, Question
from calibrant.wire.strings import texts

MOST_GROUPS = 60
_LONGEST_INSTRUCTIONS = 300


@dataclass(frozen=True)
class ReportOptions:
    sampling: Sampling = "random"
    band: float = BAND
    recall: float = 1.0


def report_under(answers: Iterable[LabelledAnswer], calibrator: Calibrator, options: ReportOptions) -> Report:
    """As this calibration would serve the raw answers, whatever did serve them."""
    evidence = collect(answers, words=calibrator.reads_text).unserved()
    found = _report(evidence, lambda _: calibrator, options)
    return found.model_copy(update={"flattered": flattered_groups(evidence, calibrator)})


def report(answers: Iterable[LabelledAnswer], calibrator_of: CalibratorById, options: ReportOptions) -> Report:
    return _report(collect(answers, words=False), calibrator_of, options)


def _report(evidence: Evidence, calibrator_of: CalibratorById, options: ReportOptions) -> Report:
    other_labels = _other_labels(evidence, calibrator_of) if options.sampling == "random" else None
    evidence = weighted(with_sampling(evidence, options.sampling))
    sections = _Sections(calibrator_of, options, compared_sources(evidence))

    largest_first = sorted(positions_by(evidence.traffic), key=len, reverse=True)
    named = sorted(largest_first[:MOST_GROUPS], key=lambda at: evidence.traffic[at[0]])
    groups = [sections.of_one_kind(_part(evidence, at)) for at in named]
    if rest := largest_first[MOST_GROUPS:]:
        section = sections.of(_part(evidence, np.sort(np.concatenate(rest))))
        unnamed = dict.fromkeys(("key", "type", "instructions", "language", "model"))
        groups.append(GroupSection(**dict(section), question=f"{len(rest):,} smaller groups", **unnamed))
    return Report(
        overall=sections.of(evidence),
        groups=groups,
        contested=int((evidence.gold == CONTESTED).sum()),
        other_labels=other_labels,
        missing=evidence.missing.sum() / (evidence.weight.sum() + evidence.missing.sum()) if evidence else 0,
    )


@dataclass(frozen=True)
class _Sections:
    calibrator_of: CalibratorById
    options: ReportOptions
    sources: list[str]

    def of_one_kind(self, evidence: Evidence) -> GroupSection:
        """For answers with one traffic key."""
        traffic = evidence.key_at(0)
        question = traffic.question
        instructions = " ".join(texts(question.asked.get("instructions")))
        return GroupSection(
            **dict(self.of(evidence, question)),
            question=evidence.name_at(0),
            key=question.key,
            type=question.type,
            instructions=plain(instructions[:_LONGEST_INSTRUCTIONS]) or None,
            language=traffic.language,
            model=traffic.model,
        )

    def of(self, with_contested: Evidence, question: Question | None = None) -> Section:
        keys = answer_keys(with_contested, self.sources, self.calibrator_of) if self.sources else None
        evidence = settled(with_contested)
        is_yes = _is_yes(evidence)
        ids = np.unique(evidence.calibration).tolist()
        calibrators = [self.calibrator_of(each) for each in ids]
        is_calibrated = any(type(calibrator) is not Calibrator for calibrator in calibrators)
        raw = _raw_measures(evidence, is_yes) if is_calibrated else None
        grades = {calibrator.decision_grade for calibrator in calibrators} - {None}
        grade = grades.pop() if len(grades) == 1 else None

        certainty = CertaintyAudit(len(evidence))
        trust = TrustAudit(evidence)
        asks = every_ask(lambda kind: kind.reported_levels)
        evaluation = evaluate(evidence, self.calibrator_of, asks, also=(certainty.put, trust.put))
        served = evaluation.served
        kept = promises.promises_kept(evaluation)
        recall_rule = None
        if is_yes is not None:
            recall_rule = hindsight.recall_rule(served.on_yes, is_yes, evidence, self.options.recall)
        return Section(
            **dict(measures(served, evidence, is_yes)),
            items=evidence.items,
            bands_on="top" if is_yes is None else "yes",
            calibrations=[each or None for each in ids],
            mixed_calibrations=len(ids) > 1,
            raw=raw,
            top_changed=np.average(served.top != evidence.top, weights=evidence.weight) if raw and evidence else None,
            yardsticks=yardsticks(evidence),
            answer_keys=keys,
            promises=kept,
            sets=promises.sets(evaluation, question),
            max_error=promises.automated(kept),
            automation=hindsight.automation(served.losses, evidence.weight),
            recall_rule=recall_rule,
            certainty=certainty.figures(evaluation, self.options.band),
            trust=None if grade is None else trust.figures(evaluation, grade),
        )


def _part(evidence: Evidence, at: Ints) -> Evidence:
    return evidence if len(at) == len(evidence) else evidence.take(at)


def _other_labels(evidence: Evidence, calibrator_of: CalibratorById) -> Metrics | None:
    others = counted(with_sampling(evidence, "other"))
    return metrics(evaluate(others, calibrator_of).served.losses, others.weight) if others else None


def _is_yes(evidence: Evidence) -> Bools | None:
    """None unless all the answers are nouls."""
    if not evidence or (evidence.question_type != TYPES.index("noul")).any():
        return None
    is_yes: Bools = evidence.gold == YES
    return is_yes


def _raw_measures(evidence: Evidence, is_yes: Bools | None) -> Measures:
    view = View.empty(len(evidence))
    for block in evidence.blocks():
        view.put(block, block.under(None))
    return measures(view, evidence, is_yes)
