import stat

import pytest

from clpace_models.tflite_writer import options
from tflite.harness import Net, check


@pytest.fixture
def net():
    net = Net()
    net.op("ADD", [net.input((2, 8)), net.input((2, 8))], options("Add"))
    return net


def files_in(folder):
    return {path: path.stat().st_ino for path in (folder / "programs").iterdir()}


def test_a_warm_start_builds_nothing(net, tmp_path):
    check(net, cache_dir=tmp_path / "cache")
    cold = files_in(tmp_path / "cache")
    assert cold
    assert stat.S_IMODE((tmp_path / "cache").stat().st_mode) == 0o700
    check(net, cache_dir=tmp_path / "cache")
    assert files_in(tmp_path / "cache") == cold  # a build would have replaced them


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: data[:-1] + bytes([data[-1] ^ 1])],
    ids=["truncated", "altered"],
)
def test_a_damaged_binary_is_built_again(net, tmp_path, damage):
    check(net, cache_dir=tmp_path)
    (binary,) = (tmp_path / "programs").glob("*.bin")
    damaged = damage(binary.read_bytes())
    binary.write_bytes(damaged)
    check(net, cache_dir=tmp_path)
    assert binary.read_bytes() != damaged


def test_a_folder_that_cannot_be_made_only_costs_time(net, tmp_path):
    (tmp_path / "file").touch()
    check(net, cache_dir=tmp_path / "file" / "cache")
