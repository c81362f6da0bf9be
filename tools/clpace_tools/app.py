"""The table of commands."""

import sys
from typing import Any

import typer

import clpace
from clpace_tools.commands.bench import bench
from clpace_tools.commands.compare import compare
from clpace_tools.commands.compile import compile as compile_model
from clpace_tools.commands.demo import demo
from clpace_tools.commands.devices import devices
from clpace_tools.commands.doctor import doctor
from clpace_tools.commands.explain import explain
from clpace_tools.commands.inspect import inspect
from clpace_tools.commands.pace import pace
from clpace_tools.commands.profile import profile
from clpace_tools.commands.run import run
from clpace_tools.commands.sweep import sweep
from clpace_tools.commands.tune import tune
from clpace_tools.errors import BadInput, one_line
from clpace_tools.flags import with_flag_groups

# Typer exports only a subclass of the error, which newer versions no longer take from Click.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    help="Run, check and time TensorFlow Lite and ONNX models on OpenCL.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, devices, doctor, run, bench, sweep, tune, profile, compare, explain, inspect):
    app.command()(with_flag_groups(command))
app.command()(with_flag_groups(compile_model))
# Everything from the first argument on is the paced command's, its flags included.
app.command(context_settings={"allow_interspersed_args": False})(pace)


def dispatch() -> int:
    """Runs the command that the process's arguments name, and returns its exit status."""
    try:
        return app(sys.argv[1:] or ["--help"], prog_name="clpace", standalone_mode=False) or 0
    except _UsageError as error:
        raise BadInput(" ".join(error.format_message().split())) from error
    except clpace.Error as error:
        raise BadInput(one_line(error)) from error
