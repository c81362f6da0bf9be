"""Pretrained weights and class labels from the Hugging Face hub, through its local cache."""

import json
import os
from pathlib import Path

import huggingface_hub
import safetensors.numpy

from clpace_models.layers import Array
from clpace_models.weights import DownloadError

_PROBE_SECONDS = 5


def load_checkpoint(repository: str) -> dict[str, Array]:
    return safetensors.numpy.load_file(_fetch(repository, "model.safetensors"))


def imagenet_labels() -> list[str]:
    config = json.loads(_fetch("microsoft/resnet-50", "config.json").read_text(encoding="utf-8"))
    labels = config["id2label"]
    return [labels[str(index)] for index in range(len(labels))]


def _fetch(repository: str, filename: str) -> Path:
    cached = huggingface_hub.try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # A download retries for half a minute when there is no network; this probe fails at once.
        huggingface_hub.get_hf_file_metadata(
            huggingface_hub.hf_hub_url(repository, filename),
            timeout=float(os.environ.get("HF_HUB_ETAG_TIMEOUT", _PROBE_SECONDS)),
        )
        return Path(huggingface_hub.hf_hub_download(repository, filename))
    except Exception as error:  # the types depend on the HTTP library of the hub's version
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise DownloadError(f"cannot download {filename} of {repository}: {cause}") from error
