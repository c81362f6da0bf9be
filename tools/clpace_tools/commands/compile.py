"""`clpace compile`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from clpace_tools.documents import require_writable
from clpace_tools.errors import BadInput
from clpace_tools.flags import JsonFlag, ModelArgument, ModelFlags, Options
from clpace_tools.output import print_facts, print_json
from clpace_tools.precompile import precompile, require_replaceable
from clpace_tools.workload import load_workload


def compile(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    model_flags: ModelFlags,
    options: Options,
    open_sizes: Annotated[
        bool, typer.Option("--open-sizes", help="Save kernels that take any size.")
    ] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Keep what the file holds, to cover further sizes.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Compile a model for this device ahead of time, into a file for the option `precompiled`."""
    require_writable([output])
    if output.exists() and Path(model).exists() and output.samefile(model):
        raise BadInput(f"cannot write {output}: it is the model")
    require_replaceable(output)
    workload = load_workload(model, model_flags)
    result = precompile(workload, options, output, add=add, open_sizes=open_sizes)
    if as_json:
        print_json("compile", **workload.describe(), file=str(output), **dataclasses.asdict(result))
        return
    print_facts(
        {
            "Model": workload.title(),
            "Device": f"{result.device}, {result.precision}",
            "Launches": f"{result.launches}, of which {result.tuned_launches} are tuned",
            "Flush": "settled" if result.settled else "not settled; it is learned at each start",
            "File": f"{output}, {result.bytes / 1e6:.1f} MB",
        }
    )
