"""Text embeddings on ONNX Runtime, for the optional text features of the error predictor."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import Invalid

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_MOST_TOKENS = 256
_BATCH = 32


class OnnxEmbedder:
    """A sentence encoder from a Hugging Face repository or a folder: its mean token vector, of unit length."""

    def __init__(self, source: str) -> None:
        try:
            import onnxruntime
            from huggingface_hub import snapshot_download
            from tokenizers import Padding, Tokenizer, Truncation
        except ImportError:
            raise Invalid.at((), "an embedder needs the `text` extra; run `pip install '.[text]'` in a clone") from None
        folder = Path(source)
        self.name = folder.resolve().name if folder.is_dir() else source
        try:
            if not folder.is_dir():
                folder = Path(snapshot_download(source, allow_patterns=[*_MODEL_FILES, "tokenizer.json"]))
            model = next((folder / name for name in _MODEL_FILES if (folder / name).exists()), folder / "model.onnx")
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # None of the three libraries has a common base class for its errors.
            cause = str(error).partition("\n")[0]
            remedy = "name a Hugging Face repository or a folder with tokenizer.json and model.onnx"
            raise Invalid.at((), f"cannot load the embedder {source!r} ({cause}); {remedy}") from None
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MOST_TOKENS), Padding()
        self._tokenizer = tokenizer.compile()

    def embed(self, texts: list[str]) -> NDArray[np.float64]:
        """(n, d). Texts of like length share a batch."""
        order = np.argsort([len(text) for text in texts], kind="stable")
        batches = [
            self._batch([texts[at] for at in order[start : start + _BATCH]]) for start in range(0, len(texts), _BATCH)
        ]
        vectors: NDArray[np.float64] = np.concatenate(batches)[np.argsort(order)]
        return vectors

    def _batch(self, texts: list[str]) -> NDArray[np.float64]:
        encoded = self._tokenizer.encode_batch(texts)
        ids = np.array([each.ids for each in encoded], np.int64)
        mask = np.array([each.attention_mask for each in encoded], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        pooled = (tokens * mask[..., None]).sum(axis=1) if tokens.ndim == 3 else tokens.astype(np.float64)
        unit: NDArray[np.float64] = pooled / np.maximum(np.linalg.norm(pooled, axis=1, keepdims=True), 1e-12)
        return unit


def load_embedder(source: str | None) -> OnnxEmbedder | None:
    return OnnxEmbedder(source) if source else None
