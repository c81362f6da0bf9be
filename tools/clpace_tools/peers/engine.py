"""What every peer provides."""

from collections.abc import Callable
from dataclasses import dataclass

from clpace_tools.flags import Options
from clpace_tools.model import Array, Model
from clpace_tools.runner import Infer


@dataclass(frozen=True)
class Job:
    model: Model  # in the peer's format, as the inputs are
    inputs: list[Array]
    options: Options


@dataclass(frozen=True)
class Engine:
    """A peer that is ready to run a job."""

    infer: Infer
    device: str
    is_half: bool = False
    is_settled: Callable[[], bool] = lambda: True
    first_outputs: list[Array] | None = None  # if it has run already
