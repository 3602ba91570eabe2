"""Compare the error predictor's feature sets on recorded answers.

The activations are the mean token vector at each layer of the encoder that gave those answers.
Needs the recorded answers, the `text` extra, and `pip install torch transformers`.

usage: python -m benchmarks.error_features
"""

import torch
from transformers import AutoModel, AutoTokenizer

from calibrant.embedding import OnnxEmbedder
from calibrant.fitting.fit import fit
from calibrant.fitting.sample import collect
from calibrant.wire.rows import read_rows
from tests.support.shared import shared

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EMBEDDER = "Xenova/all-MiniLM-L6-v2"


def answers(name):
    """Each row's first question: xSID's second follows from it."""
    return [next(row.labelled(raw_only=True)) for row in read_rows(shared(f"data/{name}.jsonl.gz"))]


def with_activations(labelled):
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    labelled = sorted(labelled, key=lambda each: len(each.state))
    for start in range(0, len(labelled), 64):
        part = labelled[start : start + 64]
        tokens = tokenizer([each.state for each in part], padding=True, truncation=True, return_tensors="pt")
        with torch.no_grad():
            layers = torch.stack(model(**tokens, output_hidden_states=True).hidden_states, dim=1)
        mask = tokens["attention_mask"][:, None, :, None]
        for each, means in zip(part, ((layers * mask).sum(dim=2) / mask.sum(dim=2)).tolist(), strict=True):
            yield each._replace(activations={str(layer): values for layer, values in enumerate(means)})


def main():
    print("| Data | Features | RMSE | AUROC | Pearson | p | Used |\n" + "|---" * 7 + "|")
    for title, name in (("Banking77", "minilm-banking77"), ("xSID", "minilm-xsid"), ("DICES", "jev-dices-choice")):
        labelled = answers(name)
        sample = collect(with_activations(labelled) if labelled[0].state else labelled, texts=True)
        (trials,) = fit(sample, embedder=OnnxEmbedder(EMBEDDER)).trust.values()
        for trial in trials:
            features = f"layer {trial.source}" if trial.features == "activations" else trial.features
            figures = " | ".join("{:.3f} ({:.3f}–{:.3f})".format(*each) for each in trial.figures.values())
            p_value = "" if trial.p_value is None else f"{trial.p_value:.3f}"
            print(f"| {title} | {features} | {figures} | {p_value} | {'yes' if trial.used else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
