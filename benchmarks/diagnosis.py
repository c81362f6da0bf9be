"""Checks `profile` and `compare` on real runs: three planted changes, and unchanged pairs.

python benchmarks/diagnosis.py MODEL build/tests/tests/driver/libdeferring_driver.so
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

CLOCK = "class/devfreq/gpu/cur_freq"


def clpace(*arguments: object, **environment: str) -> Any:
    command = [sys.executable, "-m", "clpace_tools", *map(str, arguments), "--json"]
    result = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if not result.stdout:
        sys.exit(result.stderr)
    return json.loads(result.stdout)


def main(
    model: str,
    driver: Annotated[Path, typer.Argument(help="The deferring test driver.")],
    pairs: int = 20,
    seconds: Annotated[float, typer.Option(help="For each run.")] = 3,
    slow_variant: str = "depthwise group=1 columns=1",
) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / CLOCK).parent.mkdir(parents=True)
        sums: list[float] = []

        def profile(hertz: int = 10**9, **environment: str) -> Path:
            (folder / CLOCK).write_text(f"{hertz}\n")
            path = folder / f"{len(sums)}.json"
            flags = ["--quick", "--seconds", seconds, "--sysfs", folder, "--output", path]
            summary = clpace("profile", model, *flags, **environment)["summary"]
            sums.append(sum(summary["phases_us"].values()) / summary["latency_us"])
            return path

        def launching_at(enqueue_us: int) -> Path:
            layer = str(driver.resolve())
            return profile(OPENCL_LAYERS=layer, CLPACE_TEST_DRIVER_US=f"{enqueue_us},20,0,0,0,0")

        planted = {
            "a raised launch cost": (launching_at(5), launching_at(150)),
            "a slower variant": (profile(), profile(CLPACE_FORCE_VARIANT=slow_variant)),
            "a lower clock": (profile(), profile(hertz=10**9 // 2)),
        }
        for change, runs in planted.items():
            result = clpace("compare", *runs)
            causes = [cause["text"] for cause in result["causes"]]
            print(f"{change}: {result['verdict']} by {result['change']:.1%}; {causes[:2]}")

        unchanged = [clpace("compare", profile(), profile()) for _ in range(pairs)]
        alarms = [result for result in unchanged if result["verdict"] != "same"]
        print(
            f"{len(alarms)} false alarms in {pairs} pairs:", *(f"{x['change']:.1%}" for x in alarms)
        )
        print(f"The phases add up to {min(sums):.1%} to {max(sums):.1%} of the latency.")


if __name__ == "__main__":
    typer.run(main)
