"""`clpace demo`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from clpace_models import catalog
from clpace_tools.demo import classify, sample_photo
from clpace_tools.flags import JsonFlag, ModelFlags, Options, ToleranceFlag
from clpace_tools.output import print_facts, print_json, print_table
from clpace_tools.summary import summarize


def demo(
    options: Options,
    photo: Annotated[Path | None, typer.Argument(help="matplotlib's sample if none.")] = None,
    model: Annotated[
        str, typer.Option(help="resnet18, resnet50, or the file of an ImageNet classifier.")
    ] = "resnet18",
    file_format: Annotated[
        catalog.Format | None, typer.Option("--format", help="Of a built-in network.")
    ] = None,
    as_json: JsonFlag = False,
    tolerance: ToleranceFlag = None,
) -> None:
    """Classify a photo with pretrained ResNet-18, and show how it ran."""
    photo = photo or sample_photo()
    result = classify(photo, model, ModelFlags(format=file_format, tolerance=tolerance), options)
    if as_json:
        print_json(
            "demo",
            **result.workload.describe(),
            photo=str(photo),
            trained=result.is_trained,
            labels=[{"label": label, "probability": share} for label, share in result.labels],
            latency=dataclasses.asdict(result.latency),
            check=result.agreement.describe(),
            partitions=result.partitions,
        )
    else:
        rows = [(f"{share:.1%}", label) for label, share in result.labels]
        print_table(["Probability", "Label"], rows, photo.name, ["Probability"])
        weights = "" if result.is_trained else ", with seeded weights: the labels mean nothing"
        print_facts(
            {
                "Model": result.workload.title() + weights,
                **summarize(result.partitions),
                "Latency": result.latency,
                "Check": result.agreement,
            }
        )
    result.agreement.require(model)
