"""Assemble the report. Each section is measured by itself, so that only one is in memory at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.calibration.lookup import Calibrator
from calibrant.evidence.collect import collect
from calibrant.evidence.columns import Evidence
from calibrant.evidence.counting import Sampling, counted, settled, weighted, with_sampling
from calibrant.promises.asks import every_ask
from calibrant.reports import hindsight, promises
from calibrant.reports.certainty import BAND, CertaintyAudit
from calibrant.reports.evaluation import CalibratorById, Evaluation, View, asks_served, evaluate, positions_by_group
from calibrant.reports.figures import GroupSection, Measures, Metrics, Report, Section
from calibrant.reports.flattery import flattered_groups
from calibrant.reports.harms import HarmAudit
from calibrant.reports.keys import answer_keys, compared_sources
from calibrant.reports.reliability import measures, metrics, yardsticks
from calibrant.reports.trust import TrustAudit
from calibrant.reports.whole import whole_decisions
from calibrant.stats.arrays import Bools, Ints, positions_by
from calibrant.wire.jsontext import plain
from calibrant.wire.labelled import CONTESTED, LabelledAnswer
from calibrant.wire.questions import TYPES, YES, Question
from calibrant.wire.strings import texts
from calibrant.wire.traffic import TrafficKey

MOST_GROUPS = 60
_LONGEST_INSTRUCTIONS = 300
# Recall is measured for this many of a question's options: those that it was asked for, and then the rarest.
_MOST_RECALLED = 8


@dataclass(frozen=True)
class ReportOptions:
    """With `raw_apart`, answers that had no calibration are left out of the figures, if any others had one."""

    sampling: Sampling = "random"
    band: float = BAND
    recall: float = 1.0
    segment: str | None = None
    raw_apart: bool = False


def report_under(answers: Iterable[LabelledAnswer], calibrator: Calibrator, options: ReportOptions) -> Report:
    """As this calibration would serve the raw answers, whatever did serve them."""
    evidence = collect(answers, words=calibrator.reads_text).unserved()
    found = report(evidence, lambda _: calibrator, options)
    measured = counted(with_sampling(_in_segment(evidence, options.segment), options.sampling))
    unserved = len(measured) - sum(len(at) for _, at in positions_by_group(measured, calibrator))
    return found.model_copy(update={"flattered": flattered_groups(evidence, calibrator), "unserved": unserved})


def report(evidence: Evidence, calibrator_of: CalibratorById, options: ReportOptions) -> Report:
    evidence = _in_segment(evidence, options.segment)
    uncalibrated = None
    if options.raw_apart and (evidence.calibration[with_sampling(evidence, options.sampling).weight > 0] > 0).any():
        uncalibrated = _apart(with_sampling(evidence.only(evidence.calibration == 0), options.sampling), calibrator_of)
        evidence = evidence.only(evidence.calibration > 0)
    other_labels = _apart(with_sampling(evidence, "other"), calibrator_of) if options.sampling == "random" else None
    evidence = weighted(with_sampling(evidence, options.sampling))
    sections = _Sections(calibrator_of, options, compared_sources(evidence))

    largest_first = sorted(positions_by(evidence.family), key=len, reverse=True)
    groups = []
    thin_audits: list[str] = []
    for at in sorted(largest_first[:MOST_GROUPS], key=lambda at: evidence.traffic[at[0]]):
        measured = sections.of(_part(evidence, at), evidence.key_at(at[0]).question)
        groups.append(_named(measured.section, evidence.name_at(at[0]), evidence.key_at(at[0])))
        thin_audits += _thin_audits(measured.evaluation)
    if rest := largest_first[MOST_GROUPS:]:
        section = sections.of(_part(evidence, np.sort(np.concatenate(rest)))).section
        unnamed = dict.fromkeys(("key", "type", "instructions", "language", "model"))
        groups.append(GroupSection(**dict(section), question=f"{len(rest):,} smaller groups", **unnamed))
    overall = sections.of(evidence)
    return Report(
        overall=overall.section,
        whole_decisions=whole_decisions(overall.evaluation),
        warnings=[*thin_audits, *overall.harms.warnings(overall.evaluation)],
        groups=groups,
        contested=int((evidence.gold == CONTESTED).sum()),
        other_labels=other_labels,
        uncalibrated=uncalibrated,
        missing=evidence.missing.sum() / (evidence.weight.sum() + evidence.missing.sum()) if evidence else 0,
    )


class _Measured(NamedTuple):
    section: Section
    evaluation: Evaluation
    harms: HarmAudit


@dataclass(frozen=True)
class _Sections:
    calibrator_of: CalibratorById
    options: ReportOptions
    sources: list[str]

    def of(self, with_contested: Evidence, question: Question | None = None) -> _Measured:
        """`question` is given if there is just one."""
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
        harms = HarmAudit(len(evidence))
        asks = every_ask(lambda kind: kind.reported_levels, _recalled(evidence) if question else ())
        evaluation = evaluate(evidence, self.calibrator_of, asks, also=(certainty.put, trust.put, harms.put))
        served = evaluation.served
        kept = promises.promises_kept(evaluation, question)
        recall_rule = None
        if is_yes is not None:
            recall_rule = hindsight.recall_rule(served.on_yes, is_yes, evidence, self.options.recall)
        section = Section(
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
            not_promised=promises.not_promised(evaluation) if is_calibrated else [],
            sets=promises.sets(evaluation, question),
            max_error=promises.automated(kept),
            automation=hindsight.automation(served.losses, evidence.weight),
            recall_rule=recall_rule,
            certainty=certainty.figures(evaluation, self.options.band),
            trust=None if grade is None else trust.figures(evaluation, grade),
        )
        return _Measured(section, evaluation, harms)


def _named(section: Section, name: str, traffic: TrafficKey) -> GroupSection:
    question = traffic.question
    instructions = " ".join(texts(question.asked.get("instructions")))
    return GroupSection(
        **dict(section),
        question=name,
        key=question.identity,
        type=question.type,
        instructions=plain(instructions[:_LONGEST_INSTRUCTIONS]) or None,
        language=traffic.language,
        model=traffic.model,
    )


def _recalled(evidence: Evidence) -> list[int]:
    """For answers to one question."""
    options, counts = np.unique(evidence.gold[evidence.gold >= 0], return_counts=True)
    rarest_first = options[np.argsort(counts, kind="stable")].tolist()
    asked = [ask.option for ask in asks_served(evidence, only_made=True) if ask.option is not None]
    return sorted(list(dict.fromkeys([*asked, *rarest_first]))[:_MOST_RECALLED])


def _thin_audits(evaluation: Evaluation) -> Iterator[str]:
    """For answers to one question, of the promises that the log made."""
    evidence = evaluation.evidence
    everything = np.ones(len(evidence), np.bool_)
    told = set()
    for ask in asks_served(evidence, only_made=True):
        if ask.option is None or ask.option in told:
            continue
        if promises.is_audit_too_thin(ask, evidence.gold == ask.option, everything, evidence):
            told.add(ask.option)
            traffic = evidence.key_at(0)
            where = f"{evidence.name_at(0)} ({traffic.language})"
            yield promises.thin_audit_warning(where, plain(traffic.question.titles[ask.option]))


def _part(evidence: Evidence, at: Ints) -> Evidence:
    return evidence if len(at) == len(evidence) else evidence.take(at)


def _in_segment(evidence: Evidence, wanted: str | None) -> Evidence:
    """Not before labels are weighed, which is by those around them, whatever their segment."""
    if wanted is None:
        return evidence
    is_wanted = np.array([segment == wanted for segment in evidence.catalogue.segments])
    return evidence.only(is_wanted[evidence.segment])


def _apart(evidence: Evidence, calibrator_of: CalibratorById) -> Metrics | None:
    """For labels that are left out of all other figures."""
    others = counted(evidence)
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
