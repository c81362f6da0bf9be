"""Classifies a photo with an ImageNet network."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clpace_models import catalog
from clpace_models.weights import DownloadError
from clpace_tools import timing
from clpace_tools.agreement import Agreement
from clpace_tools.errors import BadInput, one_line
from clpace_tools.flags import ModelFlags, Options
from clpace_tools.model import Array, Model, find_model
from clpace_tools.moved import former_command
from clpace_tools.output import remarks
from clpace_tools.runner import ClpaceRunner, InputSpec, Report, open_on_cpu, require_partition
from clpace_tools.workload import Workload, blaming_model

_SAMPLE_PHOTO = "grace_hopper.jpg"
_CHANNEL_MEANS = (0.485, 0.456, 0.406)  # of ImageNet, which the pretrained networks expect
_CHANNEL_DEVIATIONS = (0.229, 0.224, 0.225)
_CLASSES = 1000
_LABELS_SHOWN = 5
_RUNS = 20


@dataclass(frozen=True)
class Classification:
    workload: Workload
    is_trained: bool
    labels: list[tuple[str, float]]  # with their probabilities, the likeliest first
    latency: timing.Timing
    agreement: Agreement
    partitions: list[Report]


def classify(photo: Path, model: str, flags: ModelFlags, options: Options) -> Classification:
    pixels = _read_photo(photo)
    classifier, is_trained = _find_classifier(model, flags)
    with blaming_model(classifier):
        cpu = open_on_cpu(classifier)
        inputs = [_preprocess(pixels, cpu.input_specs())]
        workload = Workload(classifier, inputs, cpu.bind(inputs)(), tolerance=flags.tolerance)
    if workload.expected[0].size not in (_CLASSES, _CLASSES + 1):
        raise BadInput(f"{model} does not score ImageNet's {_CLASSES} classes")

    with remarks.status("Building kernels"):
        runner = ClpaceRunner(classifier, inputs, options)
    require_partition(classifier, runner)
    timing.warm_up(runner.infer, runner.is_settled)
    latency = timing.Timing.of(timing.sample(runner.infer, _RUNS))
    outputs = runner.infer()
    agreement = workload.check_under(options, outputs)
    best = _best_labels(outputs[0], _label_names(is_trained))
    return Classification(workload, is_trained, best, latency, agreement, runner.reports())


def _find_classifier(argument: str, flags: ModelFlags) -> tuple[Model, bool]:
    """Returns the model, and whether its weights are trained."""
    if argument in catalog.PRETRAINED_NAMES:
        try:
            network = catalog.build(argument, pretrained=True)
            return Model(argument, flags.format or "tflite", network), True
        except DownloadError as error:
            remarks.print(f"clpace: using seeded weights; {error}")
    model = find_model(argument, flags)
    return model, model.network is None


def sample_photo() -> Path:
    import matplotlib

    return Path(matplotlib.get_data_path(), "sample_data", _SAMPLE_PHOTO)


def _read_photo(path: Path) -> Array:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise BadInput(f"cannot read the photo {path}: {one_line(error)}") from error


def _preprocess(pixels: Array, specs: list[InputSpec]) -> Array:
    """Crops, scales and normalizes the photo, in the layout that the model's input has."""
    from PIL import Image, ImageOps

    shape = specs[0].shape if len(specs) == 1 and specs[0].dtype.kind == "f" else ()
    if len(shape) != 4 or 3 not in (shape[1], shape[3]):
        raise BadInput("the demo needs a model whose one input is a floating-point RGB image")
    channels_first = shape[1] == 3
    height, width = (size or 224 for size in (shape[2:] if channels_first else shape[1:3]))
    image = ImageOps.fit(Image.fromarray(pixels), (width, height))
    normalized = (np.asarray(image) / 255 - _CHANNEL_MEANS) / _CHANNEL_DEVIATIONS
    if channels_first:
        normalized = normalized.transpose(2, 0, 1)
    return np.ascontiguousarray(normalized[np.newaxis], specs[0].dtype)


def _label_names(is_trained: bool) -> list[str]:
    if is_trained:
        from clpace_models import hub

        try:
            return [label.split(",")[0] for label in hub.imagenet_labels()]
        except DownloadError as error:
            remarks.print(f"clpace: showing class numbers; {error}")
    return [f"class {index}" for index in range(_CLASSES)]


def _best_labels(output: Array, names: list[str]) -> list[tuple[str, float]]:
    scores = output.ravel().astype(np.float64)
    if scores.min() < 0 or not np.isclose(scores.sum(), 1, atol=0.01):  # logits
        scores = np.exp(scores - scores.max())
        scores /= scores.sum()
    scores = scores[-_CLASSES:]  # TensorFlow's classifiers put a background class first
    return [(names[index], float(scores[index])) for index in np.argsort(-scores)[:_LABELS_SHOWN]]


__getattr__ = former_command(__name__)
