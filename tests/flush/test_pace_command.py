"""`clpace pace` leaves everything about a command as it was, but its flushes."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

import clpace
from clpace_tools.pace import _layer_variables


def pace(*arguments, **settings):
    command = [sys.executable, "-m", "clpace_tools", "pace", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **settings)


def test_the_streams_and_the_status_are_the_command_s():
    done = pace("--", "sh", "-c", 'cat; echo "$1" >&2; exit 7', "sh", "--flush", input="typed")
    assert (done.returncode, done.stdout, done.stderr) == (7, "typed", "--flush\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_a_signal_ends_the_command_itself(number):
    assert pace("sh", "-c", f"kill -{number:d} $$; echo survived").returncode == -number


def test_the_environment_gains_only_the_layer():
    plain = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    seen = pace("--flush", 3, "--", "env", env=plain).stdout
    added = dict.fromkeys(["LD_PRELOAD", "OPENCL_LAYERS"], clpace.get_layer_path())
    added["CLPACE_PACE_FLUSH"] = "3"
    assert dict(line.split("=", 1) for line in seen.splitlines()) == plain | added


def test_preloading_leaves_rtld_next_its_meaning(tmp_path):
    """The library asks for the definition after its own, and must not get its own."""
    source = """
        #include <dlfcn.h>
        #include <cstdio>
        extern "C" int mine() { return 0; }
        static int shown = std::puts(dlsym(RTLD_NEXT, "mine") ? "found itself" : "none follows");
    """
    library = tmp_path / "next.so"
    build = [os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-xc++", "-", "-o", library, "-ldl"]
    subprocess.run(build, input=source, text=True, check=True)
    done = pace("--", "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" exec true')
    assert done.stdout == "none follows\n"


def test_a_layer_in_a_folder_with_a_space_is_preloaded(monkeypatch, tmp_path):
    (tmp_path / "my work").mkdir()
    layer = shutil.copy(clpace.get_layer_path(), tmp_path / "my work")
    monkeypatch.setattr(clpace, "get_layer_path", lambda: layer)
    environment = os.environ | _layer_variables(os.environ)
    assert layer in subprocess.check_output(["cat", "/proc/self/maps"], env=environment, text=True)


def test_the_report_has_each_process_that_launched(program, tmp_path):
    script = f"cd /; {program} chain; {program} chain 8 0"
    done = pace(
        "--flush", "never", "--report", "found.json", "--", "sh", "-c", script, cwd=tmp_path
    )
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2)
    report = json.loads((tmp_path / "found.json").read_text())
    assert (report["format"], report["version"]) == ("clpace-pace", 1)
    queues = [queue for process in report["processes"].values() for queue in process["queues"]]
    assert sorted(queue["launches"] for queue in queues) == [8 * 12, 12 * 12]
    assert all(queue["sequences"][0]["gain"] < 1 for queue in queues)


def test_a_command_that_is_killed_leaves_its_report(program, tmp_path):
    report = tmp_path / "found.json"
    flags = ["--flush", "never", "--report", str(report), "--", program, "chain", str(10**9)]
    with subprocess.Popen([sys.executable, "-m", "clpace_tools", "pace", *flags]) as command:
        try:
            for _ in range(1200):
                if report.exists() and "own_us" in report.read_text():
                    break
                with pytest.raises(subprocess.TimeoutExpired):
                    command.wait(0.1)
        finally:
            command.kill()
    assert list(json.loads(report.read_text())["processes"]) == [str(command.pid)]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--flush", "often", "--", "true"], 2, 'flush="often" is not valid'),
        (["--report", "no/such.json", "--", "true"], 2, "there is no folder no"),
        ([], 2, "Missing argument"),
        (["--", "no-such-program"], 127, "cannot run no-such-program"),
        (["--", "/"], 126, "cannot run /"),
    ],
)
def test_a_slip_is_named(arguments, status, cause):
    done = pace(*arguments)
    assert done.returncode == status
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
