"""How predicted errors and their buckets did against the labels."""

from typing import get_args

import numpy as np

from calibrant.calibration.trust import Clues, predict
from calibrant.evidence.columns import Evidence, Treatment
from calibrant.reports.evaluation import Evaluation, Treated
from calibrant.reports.figures import Bucket, Decile, TrustFigures
from calibrant.stats.metrics import wilson
from calibrant.wire.served import Trust

_BUCKETS: tuple[Trust, ...] = get_args(Trust)
_NO_BUCKET = -1
_DECILES = 10
# Under this, a spread is rounding and a correlation means nothing.
_NO_SPREAD = 1e-12


class TrustAudit:
    """Keeps what was served where the log has it, since a text embedding cannot be had again; else what would be."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._expected_error = evidence.expected_error.copy()
        self._bucket = evidence.treated(_bucket_code, np.int8)

    def put(self, treated: Treated) -> None:
        probes = treated.calibrator.probes_for(treated.model)
        if not (probes and treated.route.group):
            return
        is_missing = self._bucket[treated.block.at] == _NO_BUCKET
        missing = treated.block.at[is_missing]
        all_features = self._evidence.catalogue.features
        answers = self._evidence.take(missing)
        columns = zip(answers.traffic_keys(), answers.state_length.tolist(), answers.features.tolist(), strict=True)
        clues = [Clues(key.question, length, None, all_features[code].layers) for key, length, code in columns]
        predictions = predict(probes, treated.calibrated.probabilities[is_missing], clues)
        self._expected_error[missing] = [each.expected_error if each else np.nan for each in predictions]
        self._bucket[missing] = [_BUCKETS.index(each.trust) if each else _NO_BUCKET for each in predictions]

    def figures(self, evaluation: Evaluation, grade: float) -> TrustFigures | None:
        known = self._bucket != _NO_BUCKET
        if not known.any():
            return None
        errors = evaluation.served.losses.tvd
        predicted = self._expected_error[known]
        observed = errors[known]
        weights = self._evidence.weight
        buckets = []
        for code, name in enumerate(_BUCKETS):
            inside = self._bucket == code
            if inside.any():
                good = errors[inside] <= grade
                bucket = Bucket(
                    trust=name,
                    n=len(good),
                    share=weights[inside].sum() / weights[known].sum(),
                    decision_grade=np.average(good, weights=weights[inside]),
                    interval=wilson(good, self._evidence.item[inside], weights[inside]),
                )
                buckets.append(bucket)
        deciles = np.array_split(np.argsort(predicted, kind="stable"), min(_DECILES, len(predicted)))
        both_vary = predicted.std() * observed.std() > _NO_SPREAD
        return TrustFigures(
            decision_grade=grade,
            pearson=np.corrcoef(predicted, observed)[0, 1] if both_vary else None,
            buckets=buckets,
            deciles=[Decile(n=len(at), predicted=predicted[at].mean(), observed=observed[at].mean()) for at in deciles],
        )


def _bucket_code(treatment: Treatment) -> int:
    return _BUCKETS.index(treatment.trust) if treatment.trust else _NO_BUCKET
