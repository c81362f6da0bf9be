"""The arrays that a model runs on: read from the user's files, or made up to suit the flags."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from clpace_tools.errors import BadInput, one_line
from clpace_tools.flags import ModelFlags
from clpace_tools.model import Array
from clpace_tools.output import dimensions
from clpace_tools.runner import InputSpec


def make_inputs(specs: Sequence[InputSpec], flags: ModelFlags) -> list[Array]:
    if flags.batch is not None and flags.batch < 1:
        raise BadInput(f"the batch must be at least 1, not {flags.batch}")
    inputs = _given_or_made(specs, flags)
    for spec, array in zip(specs, inputs, strict=True):
        if flags.batch is not None and array.ndim and len(array) != flags.batch:
            given = f"input {spec.name} is given as {dimensions(array.shape)}"
            raise BadInput(f"--batch {flags.batch} cannot apply: {given}")
    return inputs


def resizings(specs: Sequence[InputSpec], inputs: Sequence[Array]) -> list[str]:
    """Names each input whose shape is not one that the model declares."""

    def fits(declared: Sequence[int | None], shape: Sequence[int]) -> bool:
        pairs = zip(declared, shape, strict=False)
        return len(declared) == len(shape) and all(size in (None, given) for size, given in pairs)

    return [
        f"input {spec.name} is {dimensions(array.shape)}, but the model has "
        f"{dimensions(spec.shape)}"
        for spec, array in zip(specs, inputs, strict=True)
        if not fits(spec.shape, array.shape)
    ]


def _given_or_made(specs: Sequence[InputSpec], flags: ModelFlags) -> list[Array]:
    if flags.input:
        if flags.shape or flags.dim:
            raise BadInput("--input sets the sizes, so give no --shape or --dim with it")
        return _read_inputs(flags.input, specs)
    given = _parse_shapes(flags.shape or [], specs)
    sizes = _parse_dimensions(flags.dim or [], specs)
    random = np.random.default_rng(0)
    return [
        _noise(random, given.get(spec.name) or _default_shape(spec, flags.batch, sizes), spec)
        for spec in specs
    ]


def _parse_shapes(texts: Sequence[str], specs: Sequence[InputSpec]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        if not re.fullmatch(r"[1-9][0-9]*([x,][1-9][0-9]*)*", sizes):
            raise BadInput(f"--shape {text} is not of the form 1x3x320x320 or NAME=1x3x320x320")
        if not name and len(specs) == 1:
            name = specs[0].name
        if all(spec.name != name for spec in specs):
            raise BadInput(f"--shape {text} must name one of the inputs: {_names(specs)}")
        shapes[name] = tuple(map(int, re.split("[x,]", sizes)))
    return shapes


def _parse_dimensions(texts: Sequence[str], specs: Sequence[InputSpec]) -> dict[str, int]:
    symbols = list(dict.fromkeys(filter(None, (name for spec in specs for name in spec.symbols))))
    sizes = {}
    for text in texts:
        name, _, size = text.rpartition("=")
        if not name or not re.fullmatch(r"0|[1-9][0-9]*", size):
            raise BadInput(f"--dim {text} is not of the form NAME=SIZE")
        if not symbols:
            raise BadInput(f"--dim {text}: the model's inputs name no dimension; use --shape")
        if name not in symbols:
            raise BadInput(f"--dim {text} must name one of the dimensions: {', '.join(symbols)}")
        sizes[name] = int(size)
    return sizes


def _default_shape(spec: InputSpec, batch: int | None, sizes: Mapping[str, int]) -> tuple[int, ...]:
    shape = [batch or spec.shape[0] or 1, *spec.shape[1:]] if spec.shape else []
    for axis, symbol in enumerate(spec.symbols):
        if symbol is not None and symbol in sizes:
            shape[axis] = sizes[symbol]
    if None in shape:
        pairs = zip(spec.symbols, shape, strict=False)
        flags = dict.fromkeys(f"--dim {name}=SIZE" for name, size in pairs if name and size is None)
        advice = "give its size with --shape" + (f", or with {' '.join(flags)}" if flags else "")
        raise BadInput(f"input {spec.name} is {dimensions(spec.shape)}; {advice}")
    return tuple(size for size in shape if size is not None)


def _noise(random: np.random.Generator, shape: tuple[int, ...], spec: InputSpec) -> Array:
    if spec.dtype.kind == "f":
        return np.asarray(random.uniform(-1, 1, shape)).astype(spec.dtype)
    # Bytes are pixels or quantized values. Wider integers are indices or masks, where 0 and 1 fit.
    is_byte = spec.dtype.name in ("int8", "uint8")
    return random.integers(256 if is_byte else 2, size=shape).astype(spec.dtype)


def _read_inputs(paths: Sequence[Path], specs: Sequence[InputSpec]) -> list[Array]:
    if len(paths) == 1 and paths[0].suffix.lower() == ".npz":
        return _read_archive(paths[0], specs)
    if len(paths) != len(specs):
        raise BadInput(f"give --input one .npz file, or a .npy file for each of {_names(specs)}")
    return [_read_array(path, spec) for path, spec in zip(paths, specs, strict=True)]


def _read_array(path: Path, spec: InputSpec) -> Array:
    try:
        with path.open("rb") as file:
            return _converted(np.lib.format.read_array(file), spec)
    except (OSError, ValueError, TypeError) as error:
        raise BadInput(f"cannot use {path} as input {spec.name}: {one_line(error)}") from error


def _read_archive(path: Path, specs: Sequence[InputSpec]) -> list[Array]:
    """Takes arrays by the inputs' names, or in order where `numpy.savez` was given no names."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            keys = [spec.name for spec in specs]
            numbered = [f"arr_{index}" for index in range(len(specs))]
            if archive.files == numbered or len(archive.files) == len(specs) == 1:
                keys = archive.files
            if missing := [key for key in keys if key not in archive]:
                held = ", ".join(archive.files) or "nothing"
                raise ValueError(f"it lacks {', '.join(missing)}, and holds {held}")
            return [_converted(archive[key], spec) for key, spec in zip(keys, specs, strict=True)]
    except Exception as error:  # zipfile, zlib and NumPy share no narrower base
        raise BadInput(f"cannot take the inputs from {path}: {one_line(error)}") from error


def _converted(array: Array, spec: InputSpec) -> Array:
    """Floats may be rounded. No value may wrap around or overflow."""
    are_integers = array.dtype.kind in "iu" and spec.dtype.kind in "iu"
    with np.errstate(over="ignore"):
        converted = array.astype(spec.dtype, "C", "unsafe" if are_integers else "same_kind")
    if are_integers:
        changed = (converted != array) | ((converted < 0) != (array < 0))
    else:
        changed = np.isinf(converted) != np.isinf(array)
    if changed.any():
        raise ValueError(f"its value {array[changed][0]} does not fit the input's {spec.dtype}")
    return converted


def _names(specs: Sequence[InputSpec]) -> str:
    return ", ".join(spec.name for spec in specs)
