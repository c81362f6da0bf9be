"""Records the files and the interface of the installed clpace, for the tests beside this script.

    PYTHONPATH=tests python -m compatibility.record tests/compatibility/VERSION

Run it once for each release, with that release installed, and never edit what it wrote.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from clpace.library import call
from compatibility import subject

# These are read by the library, which has no list of them.
OPTIONS = {
    "device": ["0"],
    "precision": ["fp32", "fp16"],
    "flush": ["adaptive", "period", "never", "doubling", "3"],
    "cache_dir": ["", "cache"],
    "max_delegated_partitions": ["0", "2"],
    "log_level": ["error", "warning", "info", "debug"],
}
ENVIRONMENT = [
    "CLPACE_CACHE_DIR",
    "CLPACE_DEVICE",
    "CLPACE_FORCE_VARIANT",
    "CLPACE_OPENCL_LIBRARY",
    "HOME",
    "XDG_CACHE_HOME",
]


def run(*arguments):
    command = [sys.executable, "-m", "clpace_tools", *arguments, "--json"]
    return subprocess.check_output(command, text=True)


def tune_until_a_fusion_is_kept():
    while True:
        outcome = json.loads(run(*subject.COMMANDS["tune"], "--budget", "90"))
        path = Path(outcome["file"])
        if any(" after " in signature for signature in json.loads(path.read_text())["entries"]):
            return path


def record(folder):
    subject.furnish(Path())
    tuning = tune_until_a_fusion_is_kept()
    shutil.copyfile(tuning, folder / "tuning.json")
    shutil.copyfile(tuning.with_suffix(".measurements.json"), folder / "measurements.json")

    shutil.rmtree("cache/flush")
    run(*subject.PROFILE, "--quick", "--output", "saved_run.json")
    shutil.copyfile("saved_run.json", folder / "saved_run.json")
    (state,) = Path("cache/flush").iterdir()
    shutil.copyfile(state, folder / "flush.json")

    for name, arguments in subject.COMMANDS.items():
        # Each command starts from the files as they were recorded.
        shutil.copyfile(folder / "tuning.json", tuning)
        shutil.copyfile(folder / "measurements.json", tuning.with_suffix(".measurements.json"))
        (folder / "documents" / f"{name}.json").write_text(run(*arguments))
    interface = {
        "names": subject.public_names(),
        "flags": subject.flags(),
        "options": OPTIONS,
        "environment": ENVIRONMENT,
        "calls": {
            name: sorted(subject.key_paths(it)) for name, it in subject.answers(call).items()
        },
    }
    (folder / "interface.json").write_text(json.dumps(interface, indent=1) + "\n")


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    (destination / "documents").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record(destination)
