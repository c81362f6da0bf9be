"""The answers that a runtime's other CPU paths give, which show how far right answers differ."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from clpace_tools.model import Array, Model
from clpace_tools.runner import Infer, OnnxRuntime, Runtime, TfliteRuntime, open_on_cpu


def other_answers(model: Model, inputs: Sequence[Array], calls: int) -> list[list[Array]]:
    """Each is the answer of the last of that many calls."""
    paths = [(path, inputs) for path in _other_paths(model)]
    if any(array.dtype == np.float32 for array in inputs):
        paths.append((partial(open_on_cpu, model), list(map(_nudged, inputs))))
    answers = []
    for open_path, arrays in paths:
        with suppress(Exception):  # not every path has every operator
            answers.append(last_of(open_path().bind(arrays), calls))
    return answers


def last_of(infer: Infer, calls: int) -> list[Array]:
    for _ in range(calls - 1):
        infer()
    return infer()


def _other_paths(model: Model) -> Iterator[Callable[[], Runtime]]:
    if model.format == "tflite":
        yield partial(TfliteRuntime, model, xnnpack=False)
        yield partial(TfliteRuntime, model, reference=True)
    else:
        yield partial(_unoptimized, model)


def _unoptimized(model: Model) -> OnnxRuntime:
    from clpace_tools.checking.onnx_file import with_exact_sigmoids

    with suppress(Exception):  # a copy may be too large for protobuf
        if content := with_exact_sigmoids(model):
            return OnnxRuntime.on_cpu(dataclasses.replace(model, content=content), optimize=False)
    return OnnxRuntime.on_cpu(model, optimize=False)


def _nudged(array: Array) -> Array:
    """Changes last bits, so that every later rounding falls anew. Whole numbers may be indices."""
    if array.dtype != np.float32:
        return array
    ends = np.array([-np.inf, np.inf], np.float32)
    towards = np.random.default_rng(0).choice(ends, array.shape)
    return np.where(array == np.round(array), array, np.nextafter(array, towards))
