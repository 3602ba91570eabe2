"""Assemble the report, from rows or from the log."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from calibrant.calibration.lookup import Calibrator, read_calibrator
from calibrant.fitting.sample import collect
from calibrant.reports import promises
from calibrant.reports.certainty import BAND, certainty
from calibrant.reports.evaluation import CalibratorById, Evaluation, evaluate
from calibrant.reports.figures import GroupSection, Report, Section
from calibrant.reports.keys import Keys
from calibrant.reports.reliability import measures, metrics, yardsticks
from calibrant.stats.arrays import Ints, positions_by
from calibrant.store import calibrations
from calibrant.store.database import Database
from calibrant.store.labels import Sampling, Selection, labelled_answers
from calibrant.wire.jsontext import plain
from calibrant.wire.labelled import CONTESTED, LabelledAnswer
from calibrant.wire.language import texts

MOST_GROUPS = 60


@dataclass(frozen=True)
class Options:
    """`calibration` is a file to apply to the raw answers, in place of whatever served them."""

    sampling: Sampling = "random"
    band: float = BAND
    recall: float = 1.0
    calibration: bytes | None = None


def report_on_log(database: Database, selection: Selection, options: Options) -> Report:
    return report(labelled_answers(database, selection), options, cache(partial(calibrations.load, database)))


def report(answers: Iterable[LabelledAnswer], options: Options, served_by: CalibratorById | None = None) -> Report:
    if options.calibration is not None or served_by is None:
        given = read_calibrator(options.calibration)
        answers, served_by = (
            (each._replace(calibration=None, served=None) for each in answers) if options.calibration else answers,
            lambda _: given,
        )
    everything = evaluate(collect(answers), served_by)
    is_random, settled = everything.sample.random > 0, everything.sample.gold != CONTESTED
    wanted = {"random": is_random, "other": ~is_random, "all": is_random | True}[options.sampling]
    apart = everything.served.losses.take(~is_random & ~wanted & settled)
    builder = _Builder(everything.take(wanted), served_by, options)
    sample = builder.evaluation.sample
    cells = sorted(positions_by(sample.question, sample.language, sample.model), key=len, reverse=True)
    groups = [builder.group(at) for at in sorted(cells[:MOST_GROUPS], key=builder.order)]
    if rest := cells[MOST_GROUPS:]:
        unnamed = dict.fromkeys(("key", "type", "instructions", "language", "model"))
        section = builder.section(np.sort(np.concatenate(rest)))
        groups.append(GroupSection(**dict(section), question=f"{len(rest):,} smaller groups", **unnamed))
    return Report(
        overall=builder.section(np.arange(len(sample))),
        groups=groups,
        contested=int((wanted & ~settled).sum()),
        other_labels=metrics(apart) if len(apart.accuracy) else None,
    )


class _Builder:
    def __init__(self, evaluation: Evaluation, served_by: CalibratorById, options: Options) -> None:
        self.evaluation, self._served_by, self._options = evaluation, served_by, options
        self._keys = Keys.of(evaluation, served_by)

    def order(self, at: Ints) -> tuple[int, ...]:
        sample = self.evaluation.sample
        return tuple(int(column[at[0]]) for column in (sample.question, sample.language, sample.model))

    def group(self, at: Ints) -> GroupSection:
        sample, (code, language, model) = self.evaluation.sample, self.order(at)
        question = sample.questions[code]
        return GroupSection(
            **dict(self.section(at, question.options)),
            question=sample.names[code],
            key=question.key,
            type=question.type,
            instructions=plain(" ".join(texts(question.asked.get("instructions")))[:300]) or None,
            language=sample.languages[language],
            model=sample.models[model],
        )

    def section(self, at: Ints, options: tuple[str, ...] | None = None) -> Section:
        part = self.evaluation.take(at[self.evaluation.sample.gold[at] != CONTESTED])
        nouls = bool(len(part) and part.is_noul.all())
        ids = np.unique(part.sample.calibration).tolist()
        used = [self._served_by(each) for each in ids]
        calibrated = any(type(each) is not Calibrator for each in used)
        grades = {each.decision_grade for each in used} - {None}
        return Section(
            **dict(measures(part.served, part.sample.item, nouls=nouls)),
            items=part.sample.items,
            bands_on="yes" if nouls else "top",
            calibrations=[each or None for each in ids],
            mixed_calibrations=len(ids) > 1,
            raw=measures(part.raw, part.sample.item, nouls=nouls) if calibrated else None,
            yardsticks=yardsticks(part.sample),
            answer_keys=self._keys.figures(self.evaluation, at) if self._keys else None,
            sets=promises.sets(part, options),
            max_error=promises.automated(part),
            automation=promises.automation(part),
            recall_rule=promises.recall_rule(part, self._options.recall) if nouls else None,
            certainty=certainty(part, self._options.band),
            trust=promises.trust(part, grades.pop() if len(grades) == 1 else None),
        )
