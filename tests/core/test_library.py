"""The library lives in other people's processes, so it shows and needs as little as it can."""

import re
import subprocess

import clpace


def inspect(*command):
    return subprocess.check_output([*command, clpace.get_library_path()], text=True)


def test_only_the_entry_points_are_exported():
    symbols = inspect("nm", "--dynamic", "--defined-only").splitlines()
    assert {line.split()[-1] for line in symbols} == {
        "tflite_plugin_create_delegate",
        "tflite_plugin_destroy_delegate",
        "CreateEpFactories",
        "ReleaseEpFactory",
        "clpace_control",
    }


def test_it_links_to_no_opencl_python_or_runtime():
    needed = set(re.findall(r"NEEDED\s+(?:lib)?([a-z+]+)", inspect("objdump", "-p")))
    assert "c" in needed
    assert needed <= {"c", "c++", "dl", "gcc", "ld", "m", "pthread", "stdc++"}
