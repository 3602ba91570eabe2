"""Record the mean token vector at each layer of the encoder behind the recorded answers.

Run it in an environment of its own with torch and transformers, which needs an older `tokenizers` than Calibrant.

usage: python benchmarks/encoder_layers.py FOLDER ROWS.jsonl.gz ...
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def main(folder, *files):
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    for file in map(Path, files):
        states = [json.loads(line)["state"] for line in gzip.decompress(file.read_bytes()).splitlines()]
        order, means = np.argsort(list(map(len, states))), []
        for part in np.array_split(order, len(order) // 64):
            tokens = tokenizer([states[at] for at in part], padding=True, truncation=True, return_tensors="pt")
            with torch.no_grad():
                layers = torch.stack(model(**tokens, output_hidden_states=True).hidden_states, dim=1)
            mask = tokens["attention_mask"][:, None, :, None]
            means.append(((layers * mask).sum(dim=2) / mask.sum(dim=2)).numpy())
        np.save(Path(folder, file.name.partition(".")[0]), np.concatenate(means)[np.argsort(order)])


if __name__ == "__main__":
    main(*sys.argv[1:])
