"""What is asked of a release when its files are recorded, and of today's build in the tests."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import typer
from PIL import Image

import clpace
from clpace_models import catalog
from clpace_models.builder import Builder
from clpace_models.layers import Network, Tensor
from clpace_models.weights import SeededWeights
from clpace_tools.app import app
from tflite.harness import Delegated

MODEL = "model.tflite"
CACHE = ["--cache-dir", "cache"]
PROFILE = ["profile", MODEL, *CACHE, "--seconds", "0", "--sysfs", "sys"]

# Each runs with --json in a folder that `furnish` has filled. No path in them is absolute.
COMMANDS = {
    "tune": ["tune", MODEL, *CACHE, "--budget", "1"],
    "devices": ["devices"],
    "demo": ["demo", "photo.png", "--model", MODEL, *CACHE],
    "run": ["run", MODEL, *CACHE],
    "bench": ["bench", MODEL, *CACHE, "--runs", "3", "--against", "xnnpack"],
    "sweep": ["sweep", MODEL, *CACHE, "--runs", "1", "--periods", "2"],
    "profile": PROFILE,
    "compare": ["compare", "saved_run.json", "saved_run.json"],
    "explain": ["explain", MODEL, *CACHE],
}


def model():
    """A classifier with a depthwise convolution that can be fused into the layer after it."""
    net, image = Builder(SeededWeights(0)), Tensor("input", (1, 3, 16, 16))
    x = net.conv("stem", image, 16, 3, 2)
    x = net.conv("body", x, 8, 3)
    x = net.conv("depthwise", x, 8, 3, 2, depthwise=True)
    x = net.conv("pointwise", x, 16)
    logits = net.dense("logits", net.global_average_pool("pool", x), 1000)
    return catalog.serialize(Network("subject", image, tuple(net.layers), (logits,)), "tflite")


def feeds():
    return [np.random.default_rng(0).uniform(-1, 1, (1, 16, 16, 3)).astype(np.float32)]


def furnish(folder: Path):
    (folder / MODEL).write_bytes(model())
    (folder / "sys").mkdir()
    Image.linear_gradient("L").save(folder / "photo.png")


def answers(call):
    """What each call of `clpace_control` answers, through `call(name, **arguments)`."""
    session = Delegated(model(), cache_dir="cache")
    session(feeds())
    partition = session.reports()[0]["id"]
    launch = {"partition": partition, "launch": 0}
    options = {"options": {"cache_dir": "cache"}}
    choice = call("launch.choices", **launch)[0]["choice"]
    sources = call("launch.sources", **launch, choices=[choice])
    call("log_traces", partition=partition, detail="events")
    session(feeds())
    requests = {
        "add_package_folder": {"folder": "sys"},
        "check_options": options,
        "compile": options | {"sources": sources},
        "devices": {},
        "launch.choices": launch,
        "launch.measure": launch | {"choices": [choice], "rounds": 1},
        "launch.sources": launch | {"choices": [choice]},
        "log_traces": {"partition": partition, "detail": None},
        "partition_ids": {},
        "report": {"id": partition},
        "reports": {},
        "select_device": options,
        "tuning_file": options,
    }
    return {name: call(name, **arguments) for name, arguments in requests.items()}


def key_paths(value, path=""):
    """The path and type of every value in a JSON document, such as ".kernels[].tuned: bool"."""
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in key_paths(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    return {f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


def flags():
    commands = typer.main.get_command(app).commands
    return {name: [flag for p in it.params for flag in p.opts] for name, it in commands.items()}


def parameters(function):
    """In order; "=" follows those that have a default."""
    listed = inspect.signature(function).parameters.values()
    return [
        str(p.replace(annotation=p.empty, default=p.empty)) + "=" * (p.default is not p.empty)
        for p in listed
    ]


def public_names():
    """Each public function, class and method with its parameters, and each constant with None."""
    names = {f"clpace:{name}": None for name in clpace.__all__}
    for package in map(importlib.import_module, ["clpace", "clpace_tools"]):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "._" not in found.name and not found.name.endswith("libclpace"):
                names |= _names_in(importlib.import_module(found.name), found.name, ":")
    return names


def _names_in(owner, prefix, separator):
    names, module = {}, prefix.partition(":")[0]
    for name, value in vars(owner).items():
        path = prefix + separator + name
        if name.startswith("_") or getattr(value, "__module__", module) != module:
            continue
        if inspect.isclass(value):
            names[path] = parameters(value) if "__init__" in vars(value) else None
            names |= _names_in(value, path, ".")
        elif inspect.isfunction(value):
            names[path] = parameters(value)
        elif isinstance(value, property | classmethod) or (
            name.isupper() and _assigns(owner, name)
        ):
            names[path] = None
    return names


def _assigns(owner, name):
    """False for a constant that a module only imports."""
    return re.search(rf"^\s*{name}(:.*)? =", inspect.getsource(owner), re.MULTILINE)
