"""Compare the error predictor's feature sets on recorded answers.

usage: python -m benchmarks.error_features FOLDER     (where encoder_layers.py wrote the activations)
"""

import sys
from pathlib import Path

import numpy as np

from calibrant.embedding import OnnxEmbedder
from calibrant.evidence.collect import collect
from calibrant.fitting.fit import fit
from calibrant.rows.inputs import Inputs
from calibrant.rows.row import LeftOut
from tests.support.shared import shared

EMBEDDER = "Xenova/all-MiniLM-L6-v2"


def answers(name):
    """Each row's first question: xSID's second follows from it."""
    return [next(row.labelled(LeftOut(), raw_only=True)) for row in Inputs(shared(f"data/{name}.jsonl.gz"))]


def with_activations(labelled, file):
    for each, layers in zip(labelled, np.load(file), strict=True):
        yield each._replace(layers={str(layer): values for layer, values in enumerate(layers.tolist())})


def main(folder):
    print("| Data | Features | RMSE | AUROC | Pearson | p | Used |\n" + "|---" * 7 + "|")
    for title, name in (("Banking77", "minilm-banking77"), ("xSID", "minilm-xsid"), ("DICES", "jev-dices-choice")):
        labelled = answers(name)
        sample = collect(
            with_activations(labelled, Path(folder, f"{name}.npy")) if labelled[0].state else labelled, texts=True
        )
        (trials,) = fit(sample, embedder=OnnxEmbedder(EMBEDDER)).trust.values()
        for trial in trials:
            features = f"layer {trial.source}" if trial.features == "activations" else trial.features
            figures = " | ".join("{:.3f} ({:.3f}–{:.3f})".format(*each) for each in trial.figures.values())
            p_value = "" if trial.p_value is None else f"{trial.p_value:.3f}"
            print(f"| {title} | {features} | {figures} | {p_value} | {'yes' if trial.used else 'no'} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
