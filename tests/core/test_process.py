"""A fork and an exit, neither of which a driver survives by itself."""

import gc
import multiprocessing
import os
import subprocess
import sys

import pytest

import clpace
from core.child import HANG_SECONDS, ROOT, Child
from ort import harness as ort
from tflite import harness as tflite


def use_in_a_fork():
    net, lite = ort.Net(), tflite.Net()
    net.add("Relu", net.input(ort.floats(1, 8)))
    lite.op("RELU", [lite.input((1, 8))])
    live = {"onnx": ort.opencl_session(net.model()), "tflite": tflite.check(lite)}
    uses = [
        lambda: live["onnx"].run(None, net.feeds),
        lambda: live["tflite"](lite.feeds),
        lambda: ort.opencl_session(net.model()),
        clpace.load_delegate,
        clpace.reports,
    ]

    def work():
        for use in uses:
            with pytest.raises(Exception, match=r'fork.*"spawn"'):
                use()
        live.clear()
        gc.collect()

    worker = multiprocessing.get_context("fork").Process(target=work)
    multiprocessing.current_process().daemon = False  # or it may have no child
    worker.start()
    worker.join(60)
    worker.kill()
    for use in uses:
        use()
    return worker.exitcode


def test_a_forked_worker_is_told_to_spawn_and_its_parent_goes_on():
    assert Child(use_in_a_fork, (), {}).result() == 0


EXIT_WHILE_COMPILING = """
import pathlib, sys, threading, time
from ort import harness as ort

net = ort.Net()
x = net.input(ort.floats(1, 8, 9, 9), ["n", 8, "height", "width"])
for size in (1, 3, 5):
    x = net.add("Conv", x, ort.weights(8, 8, size, size))
session = ort.opencl_session(net.model(), cache_dir=sys.argv[1])
thread = threading.Thread(target=session.run, args=(None, net.feeds), daemon=True)
thread.start()
clock = time.pthread_getcpuclockid(thread.ident)
while time.clock_gettime(clock) < 0.02:
    time.sleep(0.002)
"""


def test_an_exit_waits_for_a_compile(tmp_path):
    search_path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    settings = {"PYTHONPATH": search_path, "POCL_KERNEL_CACHE": "0"}
    command = [sys.executable, "-c", EXIT_WHILE_COMPILING, tmp_path]
    subprocess.run(command, env=os.environ | settings, timeout=HANG_SECONDS, check=True)
    assert list(tmp_path.glob("programs/*.bin"))


EXIT_WHILE_ASKING = """
import threading, clpace

def ask():
    while True:
        clpace.reports()
        has_asked.set()

has_asked = threading.Event()
threading.Thread(target=ask, daemon=True).start()
has_asked.wait()
"""


def test_an_exit_survives_a_thread_that_returns_from_the_library():
    subprocess.run([sys.executable, "-c", EXIT_WHILE_ASKING], timeout=HANG_SECONDS, check=True)
