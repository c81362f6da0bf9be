"""Embeds sentences with MiniLM on OpenCL, and ranks them by their likeness to the first.

    pip install tokenizers
    python examples/embed_sentences.py "How do I bake bread?" "Knead the dough." "It may rain."

The first call downloads 90 MB of weights.
"""

import argparse

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import clpace

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256


def embed(session: onnxruntime.InferenceSession, tokens: list[int]) -> NDArray[np.float32]:
    """Returns a unit vector. Each sentence runs at its own length, with no padding."""
    ids = np.array([tokens], np.int64)
    feeds = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }
    (states,) = session.run(None, feeds)
    mean = states[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def main() -> None:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description="Rank sentences by their likeness to a query.")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    session = clpace.create_session(hf_hub_download(REPOSITORY, "onnx/model.onnx"))

    texts = [arguments.query, *arguments.sentences]
    query, *others = (embed(session, tokenizer.encode(text).ids) for text in texts)
    likeness = [float(query @ other) for other in others]
    for cosine, sentence in sorted(zip(likeness, arguments.sentences, strict=True), reverse=True):
        print(f"{cosine:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
