"""`python -m clpace_models NAME -o FILE` writes a network as .tflite or .onnx."""

import argparse
from pathlib import Path
from typing import Any

from clpace_models import catalog
from clpace_models.weights import DownloadError

_FORMATS: dict[str, catalog.Format] = {".tflite": "tflite", ".onnx": "onnx"}


def _content(
    file_format: catalog.Format, name: str, batch: int, size: int | None, **weights: Any
) -> bytes:
    if name != catalog.DECODER:
        return catalog.serialize(
            catalog.build(name, batch=batch, size=size, **weights), file_format
        )
    if file_format != "onnx":
        raise ValueError(f"{name} is written as .onnx only")
    if batch != 1 or size is not None:
        raise ValueError(f"{name} leaves its sizes open, and takes no --batch or --size")
    return catalog.build_decoder(**weights)


def main() -> None:
    parser = argparse.ArgumentParser("python -m clpace_models", description="Write a model file.")
    parser.add_argument("name", choices=[*catalog.NAMES, catalog.DECODER])
    parser.add_argument("-o", "--output", type=Path, required=True, help="a .tflite or .onnx file")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--size", type=int, help="an image's side, or the tokens or frames")
    weights = parser.add_mutually_exclusive_group()
    weights.add_argument("--seed", type=int, default=0, help="of the random weights")
    weights.add_argument("--pretrained", action="store_true", help="download trained weights")
    arguments = vars(parser.parse_args())
    output = arguments.pop("output")
    try:
        if output.suffix not in _FORMATS:
            raise ValueError(f"{output} must end in {' or '.join(_FORMATS)}")
        output.write_bytes(_content(_FORMATS[output.suffix], **arguments))
    except (ValueError, OSError, DownloadError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
