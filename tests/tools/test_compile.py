"""`clpace compile`."""

import numpy as np

import clpace


def report_after(session, size):
    (y,) = session.run(None, {"x": np.ones((1, 3, size, size), np.float32)})
    assert (y == 3).all()
    return clpace.reports()[-1]


def test_the_file_serves_a_start_without_a_cache(command, model_file, tmp_path):
    file = tmp_path / "out" / "tiny.clpace"
    file.parent.mkdir()
    file.touch()  # as mktemp leaves it
    result = command("compile", model_file, "--output", file, "--json").json()
    assert (result["format"], result["settled"]) == ("clpace-compile", True)
    assert result["launches"] > 1
    assert result["bytes"] == file.stat().st_size
    assert list(file.parent.iterdir()) == [file]


def test_sizes_are_added_and_a_failure_keeps_the_old_file(command, dynamic_onnx, tmp_path):
    file = tmp_path / "sizes.clpace"

    def compile_for(size, *flags):
        sizes = ("--dim", f"h={size}", "--dim", f"w={size}")
        return command("compile", dynamic_onnx, "-o", file, *sizes, *flags)

    assert "settled" in compile_for(8).out
    assert compile_for(33, "--add").status == 0
    both = file.read_bytes()
    assert "cannot add to" in compile_for(8, "--add", "--precision", "fp16").complaint()
    assert file.read_bytes() == both

    for size in (8, 33):
        session = clpace.create_session(dynamic_onnx, precompiled=file, cache_dir=False)
        report = report_after(session, size)
        assert (report["built_from_source"], report["schedule"]["settled"]) == (0, True)


def test_open_sizes_cover_others_than_the_one_given(command, dynamic_onnx, tmp_path):
    file, sizes = tmp_path / "open.clpace", ("--dim", "h=16", "--dim", "w=16")
    assert command("compile", dynamic_onnx, "-o", file, "--open-sizes", *sizes).status == 0
    session = clpace.create_session(dynamic_onnx, precompiled=file, cache_dir=False)
    for size in (23, 16, 7):
        assert report_after(session, size)["built_from_source"] == 0


def test_a_place_that_cannot_take_the_file_is_named(command, dynamic_onnx, tmp_path):
    (tmp_path / "model.onnx.data").write_bytes(b"weights")
    places = {
        "it is not a precompiled file": tmp_path / "model.onnx.data",
        "it is the model": dynamic_onnx,
        "it is a folder": tmp_path,
        "there is no folder": tmp_path / "missing" / "file",
    }
    for reason, path in places.items():
        assert reason in command("compile", dynamic_onnx, "-o", path).complaint()
