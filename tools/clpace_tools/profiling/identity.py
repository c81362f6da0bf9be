"""What was run, with what, and on what: the conditions that do not change during a run."""

import hashlib
import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from clpace import _core
from clpace_tools.flags import Options
from clpace_tools.output import dimensions
from clpace_tools.runner import Report, nodes_left_by, usable_cores
from clpace_tools.workload import Workload

_PACKAGES = {"tflite": ("ai-edge-litert", "tflite-runtime"), "onnx": ("onnxruntime",)}


def describe_setup(
    workload: Workload, options: Options, reports: Sequence[Report]
) -> dict[str, str]:
    device = _core.select_device(options.given())
    source = workload.model.source()
    content = Path(source).read_bytes() if isinstance(source, str) else source
    schedules = [report["schedule"] for report in reports]
    return {
        "device": device.name,
        "driver": f"{device.platform} {device.driver}",
        "compute units": str(device.compute_units),
        "system": f"{platform.system()} {platform.release()} {platform.machine()}",
        "cores": str(usable_cores()),
        "python": platform.python_version(),
        **_versions(["clpace", "numpy", *_PACKAGES[workload.model.format]]),
        "model sha256": hashlib.sha256(content).hexdigest(),
        "inputs": ", ".join(dimensions(array.shape) for array in workload.inputs),
        "precision": reports[0]["precision"],
        "flush": schedules[0]["policy"],
        "flush after": " ".join(str(schedule["flush_after"]) for schedule in schedules),
        "max_delegated_partitions": options.given().get("max_delegated_partitions", "default"),
        "partitions": str(len(reports)),
        "nodes on the CPU": str(len(nodes_left_by(reports))),
        "tuning": _tuning([kernel for report in reports for kernel in report["kernels"]]),
    }


def _versions(packages: Sequence[str]) -> dict[str, str]:
    return {
        package: installed.version
        for package in packages
        if (installed := next(iter(metadata.distributions(name=package)), None))
    }


def _tuning(kernels: Sequence[Report]) -> str:
    tuned = [kernel["variant"] for kernel in kernels if kernel["tuned"]]
    digest = hashlib.sha256("\n".join(tuned).encode()).hexdigest()[:8]
    return f"{len(tuned)} of {len(kernels)} kernels ({digest})" if tuned else "none"
