"""Programs that are not clpace, under the layer and a driver that runs nothing until a flush."""

import json
import os
import subprocess
import sys

import pytest

import clpace

PASSES = 12
UNPACED_PASSES = 4
KERNELS = 12

# It opens the loader at run time, as most engines do.
OPENS_AT_RUN_TIME = """
import sys, clpace
from ai_edge_litert.interpreter import Interpreter
delegate = clpace.load_delegate(flush=1)
interpreter = Interpreter(sys.argv[1], experimental_delegates=[delegate])
interpreter.allocate_tensors()
for _ in range(8):
    interpreter.invoke()
"""

# It brings a newer loader of its own, which as a module's dependency is out of the global scope.
PYOPENCL_LOOP = """
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
grow = cl.Program(context, "kernel void grow(global uint* x) { *x = 3 * *x + 1; }").build().grow
result = np.zeros(1, np.uint32)
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=result)
for _ in range(8):
    for _ in range(6):
        grow(queue, (1,), None, data)
    cl.enqueue_copy(queue, result, data)
print(result[0])
"""


@pytest.fixture(scope="module")
def checksum(program):
    """Of any scenario, with no layer at all."""
    return subprocess.check_output([program, "chain"], text=True).split()[:1]


@pytest.fixture
def run(driver, tmp_path):
    """Returns a command's output, and the report on its busiest queue if it is paced."""

    def run_command(command, flush=None, through="OPENCL_LAYERS"):
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        environment = os.environ | {
            "OPENCL_LAYERS": driver,
            "CLPACE_OPENCL_LIBRARY": "libOpenCL.so.1",
        }
        if flush is not None:
            environment |= {"CLPACE_PACE_FLUSH": flush, "CLPACE_PACE_REPORT": str(report)}
            for name in through.split():
                below = [environment[name]] if name in environment else []
                environment[name] = ":".join([*below, clpace.get_layer_path()])
        done = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        if flush is None:
            return done.stdout.split()[:1], None
        (process,) = json.loads(report.read_text())["processes"].values()
        return done.stdout.split()[:1], max(process["queues"], key=lambda queue: queue["launches"])

    return run_command


@pytest.mark.parametrize(
    ("through", "period", "dropped", "added"),
    [("OPENCL_LAYERS", 1, 9, 0), ("LD_PRELOAD", 0, 0, 2), ("OPENCL_LAYERS LD_PRELOAD", 5, 2, 2)],
)
def test_the_policy_s_flushes_replace_the_program_s(
    run, program, checksum, through, period, dropped, added
):
    output, queue = run([program, "chain", PASSES, period], "4", through)
    assert output == checksum
    paced = PASSES - UNPACED_PASSES
    assert queue["launches"] == PASSES * KERNELS
    assert (queue["dropped_flushes"], queue["added_flushes"]) == (dropped * paced, added * paced)
    (sequence,) = queue["sequences"]
    assert (sequence["kernels"], sequence["passes"]) == (KERNELS, PASSES)
    assert sequence["schedule"]["flush_after"] == [4, 8]
    assert sequence["own_flush_after"] == (list(range(period, KERNELS, period)) if period else [])


def test_learning_changes_no_answer(run, program):
    command = [program, "chain", 100]
    output, queue = run(command, "adaptive")
    assert output == run(command)[0]
    assert queue["dropped_flushes"] > 0
    (sequence,) = queue["sequences"]
    assert sequence["own_us"] > 0


@pytest.mark.parametrize(
    "scenario", ["other_queue", "poll", "other_thread", "marker", "callback", "user_event"]
)
def test_a_flush_that_someone_waits_for_is_kept(run, program, scenario, checksum):
    output, queue = run([program, scenario], "never")
    assert output == checksum
    # Only what follows that flush is paced, and the layer's thread never had to step in.
    (sequence,) = queue["sequences"]
    assert (sequence["kernels"], sequence["passes"]) == (KERNELS // 2, PASSES)
    assert queue["overdue_flushes"] == 0


def test_no_flush_is_dropped_once_a_buffer_has_a_destructor(run, program, checksum):
    output, queue = run([program, "destructor"], "never")
    assert output == checksum
    assert queue["dropped_flushes"] == 0


def test_a_program_that_watches_shared_memory_still_finishes(run, program, checksum):
    output, queue = run([program, "shared_memory", PASSES, 0], "never")
    assert output == checksum
    assert queue["overdue_flushes"] == queue["dropped_flushes"] == 1


def test_a_program_that_never_repeats_is_passed_through(run, program):
    command = [program, "irregular", 80]
    output, queue = run(command, "never")
    assert output == run(command)[0]
    assert (queue["dropped_flushes"], queue["added_flushes"], queue["sequences"]) == (0, 0, [])


def test_preloading_reaches_a_library_that_is_opened_at_run_time(run, chain):
    _, queue = run([sys.executable, "-c", OPENS_AT_RUN_TIME, chain], "never", "LD_PRELOAD")
    (sequence,) = queue["sequences"]
    assert queue["dropped_flushes"] == (sequence["passes"] - UNPACED_PASSES) * (KERNELS - 1) > 0


@pytest.mark.parametrize("through", ["OPENCL_LAYERS", "LD_PRELOAD"])
def test_a_pyopencl_loop_is_paced(run, through):
    pytest.importorskip("pyopencl")
    output, queue = run([sys.executable, "-c", PYOPENCL_LOOP], "2", through)
    assert output == [str((3**48 - 1) // 2 % 2**32)]
    assert queue["added_flushes"] == 4 * 2
