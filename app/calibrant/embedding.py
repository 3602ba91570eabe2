"""Text embeddings on ONNX Runtime, for the optional text features of the error predictor."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import Invalid

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_MOST_TOKENS = 256
_BATCH = 32
# Keeps a vector of zeros from being divided by zero.
_LEAST_NORM = 1e-12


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
            model = _model_file(folder)
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # None of the three libraries has a common base class for its errors.
            cause = str(error).partition("\n")[0]
            remedy = "name a Hugging Face repository or a folder with tokenizer.json and model.onnx"
            raise Invalid.at((), f"cannot load the embedder {source!r} ({cause}); {remedy}") from None
        tokenizer.truncation = Truncation(max_length=_MOST_TOKENS)
        tokenizer.padding = Padding()
        self._tokenizer = tokenizer.compile()

    def embed(self, texts: list[str]) -> NDArray[np.float64]:
        """n texts give (n, d). Texts of like length share a batch, so that little of it is padding."""
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        sorted_texts = [texts[at] for at in by_length]
        batches = [self._batch(sorted_texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
        as_given = np.argsort(by_length)
        vectors: NDArray[np.float64] = np.concatenate(batches)[as_given]
        return vectors

    def _batch(self, texts: list[str]) -> NDArray[np.float64]:
        encodings = self._tokenizer.encode_batch(texts)
        ids = np.array([encoding.ids for encoding in encodings], np.int64)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        offered = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        output = self._session.run(None, inputs)[0]
        # Some models give a vector for each token (n, tokens, d), and others have pooled them already (n, d).
        pooled = (output * mask[..., None]).sum(axis=1) if output.ndim == 3 else output.astype(np.float64)
        norms = np.linalg.norm(pooled, axis=1, keepdims=True)
        unit: NDArray[np.float64] = pooled / np.maximum(norms, _LEAST_NORM)
        return unit


def _model_file(folder: Path) -> Path:
    """The first that exists, or else a missing one for the loader's error to name."""
    for name in _MODEL_FILES:
        if (folder / name).exists():
            return folder / name
    return folder / "model.onnx"


def load_embedder(source: str | None) -> OnnxEmbedder | None:
    return OnnxEmbedder(source) if source else None
