import getpass
import json
import multiprocessing
import re
import signal
import socket

import pytest

import clpace
from clpace_tools.avoid_file import AvoidFile
from clpace_tools.doctor.attempt import Result
from clpace_tools.doctor.checks import CHECKS, VARIANTS
from clpace_tools.doctor.diagnosis import culprits, diagnose, to_avoid
from clpace_tools.doctor.subjects import load_subject
from clpace_tools.doctor.worker import CallLost, Worker
from clpace_tools.flags import Options
from core.child import ROOT, Child

TILED = "// ---- conv_tiled.cl"


def verdicts(report):
    return {(check["target"], check["verdict"]) for check in report["checks"]}


def test_the_device_at_hand_is_healthy_and_its_report_is_impersonal(command, tmp_path):
    saved = tmp_path / "report.json"
    outcome = command("doctor", "--cache-dir", tmp_path, "--save", saved, "--json")
    report = outcome.json()
    assert json.loads(saved.read_text()) == report
    assert (report["format"], report["version"]) == ("clpace-doctor", 1)
    assert (report["healthy"], report["culprits"], report["avoided"]) == (True, [], [])
    special = {"image", "image_storage", "half_products", "tensor_core", "tensor_pipeline"}
    special |= {"half_sums", "half_sums_depthwise", "flash_mma"}
    for check in report["checks"]:
        if check["verdict"] != "not offered" or check["target"] not in special:
            assert check["verdict"] == "right", check
            assert check["error"] <= check["limit"]
            ran = {choice.split()[0] for choice in check["choices"]}
            assert check["target"] in ran or check["target"] not in VARIANTS
    assert {"1", "never", "adaptive"} < {point["policy"] for point in report["sweep"]["points"]}
    assert {"enqueue_us", "flush_us", "upload_us", "download_us"} < report["sweep"]["costs"].keys()

    recorded = json.loads((ROOT / "tests/devices/intel-cpu.json").read_text())
    assert {key: type(value) for key, value in report["device"].items()} == {
        key: type(value) for key, value in recorded.items()
    }
    assert not re.search(r'[" ]/\w', outcome.out)
    for private in (getpass.getuser(), socket.gethostname(), clpace.devices()[0]["library"]):
        assert not re.search(rf"\b{re.escape(private)}\b", outcome.out)


def test_onnx_runtime_serves_too(command, tmp_path):
    parts = {"pad", "gather", "resample", "normalize", "integer"}
    flags = ["--format", "onnx", "--only", ", ".join(parts), "--cache-dir", tmp_path, "--json"]
    assert verdicts(command("doctor", *flags).json()) == {(part, "right") for part in parts}


def test_every_variant_has_a_check():
    listed = set(re.findall(r"\w+_variant\(\)", (ROOT / "csrc/kernels/variant.cc").read_text()))
    assert len(VARIANTS) == len(listed)


def test_bad_flags_are_named(command, tmp_path):
    assert '"tiles"' in command("doctor", "--only", "map,tiles").complaint()
    assert "no folder" in command("doctor", "--save", tmp_path / "a" / "b.json").complaint()
    assert "nonesuch" in command("doctor", "--device", "nonesuch").complaint()


@pytest.fixture
def examine(command, corrupting_driver, monkeypatch, tmp_path):
    """Only the doctor's workers meet the test driver: this process has found its own already."""

    def run(parts, mark, damage=""):
        monkeypatch.setenv("CLPACE_OPENCL_LIBRARY", corrupting_driver)
        monkeypatch.setenv("CLPACE_TEST_CORRUPT", mark)
        monkeypatch.setenv("CLPACE_TEST_DAMAGE", damage)
        outcome = command("doctor", "--only", parts, "--cache-dir", tmp_path, "--json")
        return outcome, json.loads(outcome.out)

    return run


def later_session(folder):
    workload = load_subject("convolutions", "tflite", folder)
    runner = workload.open(Options(cache_dir=str(folder)))
    variants = {kernel["name"] for kernel in runner.reports()[0]["kernels"]}
    return "tiled" in variants, workload.check(runner.infer(), half=False).holds


def test_a_corrupted_variant_is_named_avoided_and_cleared(examine, tmp_path):
    def uses_tiled_and_is_right():
        return Child(later_session, (tmp_path,), {"CLPACE_FORCE_VARIANT": "tiled"}).result()

    outcome, report = examine("direct,tiled", TILED)
    assert outcome.complaint(1).endswith("avoided from now on: tiled")
    assert (report["culprits"], report["avoided"]) == (["tiled"], ["tiled"])
    faults = {("tiled", "wrong"), ("tiled", "skipped")}
    assert verdicts(report) == {("direct", "right"), *faults}
    assert uses_tiled_and_is_right() == (False, True)

    outcome, report = examine("tiled", "")
    assert (outcome.status, report["avoided"]) == (0, [])
    assert not list(tmp_path.glob("avoid/*"))


def test_a_driver_that_crashes_loses_one_check(examine):
    outcome, report = examine("pool,half_types", "pool.cl", "crash")
    assert outcome.status == 1
    assert verdicts(report) == {("pool", "crashed"), ("half_types", "right")}


def test_a_call_that_hangs_is_ended():
    earlier = set(multiprocessing.active_children())
    with pytest.raises(CallLost) as lost:
        Worker(timeout_seconds=1).call(signal.pause)
    assert lost.value.kind == "hung"
    assert set(multiprocessing.active_children()) <= earlier


def test_a_refused_variant_does_not_pass_for_its_stand_in(examine):
    outcome, report = examine("winograd", "// ---- conv_winograd.cl", "refuse")
    assert (outcome.status, verdicts(report)) == (0, {("winograd", "refused")})


def test_a_fault_in_shared_code_blames_no_variant(examine):
    outcome, report = examine("map,pad", "// ---- common.cl")
    assert "even the portable kernels are wrong" in outcome.complaint(1)
    assert (report["culprits"], report["avoided"]) == (["portable"], [])


def test_wrong_images_are_not_blamed_on_their_variant(examine):
    _, report = examine("image_storage", "write_only image2d_t")
    if verdicts(report) == {("image_storage", "not offered")}:
        pytest.skip("the device has no images")
    assert report["avoided"] == ["image_storage"]


@pytest.mark.parametrize(
    ("is_wrong", "blamed"),
    [
        (lambda check, avoided: check.is_half, ["half_types"]),
        (lambda check, avoided: check.subject == "block" and "tiled" not in avoided, ["tiled"]),
        (lambda check, avoided: check.target == "prologues" not in avoided, ["prologues"]),
    ],
)
def test_one_fault_has_one_culprit(is_wrong, blamed):
    def attempt(check, avoided):
        return Result("wrong" if is_wrong(check, avoided) else "right", None, (), ("pool", "tiled"))

    assert culprits(diagnose(CHECKS, attempt)) == blamed


def test_only_what_was_checked_is_cleared():
    checks = [check for check in CHECKS if check.target == "tiled"]
    findings = list(diagnose(checks, lambda *_: Result("right")))
    assert to_avoid(findings, frozenset({"tiled", "winograd"})) == {"winograd"}


@pytest.fixture
def avoid_file(tmp_path):
    file = AvoidFile({"cache_dir": str(tmp_path)})
    file.write({"map"})
    return file


def chosen_by(folder):
    runner = load_subject("elementwise", "tflite", folder).open(Options(cache_dir=str(folder)))
    return runner.reports()[0]["kernels"][0]["chosen_by"]


def test_the_avoid_file_survives_an_editor(avoid_file, tmp_path):
    text = avoid_file.path.read_text().replace("\n", "\r\n")
    avoid_file.path.write_bytes(b"\xef\xbb\xbf" + text.encode())
    assert (avoid_file.read(), chosen_by(tmp_path)) == ({"map"}, "fallback")


@pytest.mark.parametrize("change", [{"version": 2}, {"driver": "other"}, {"avoided": ["map", 3]}])
def test_a_damaged_avoid_file_warns(avoid_file, tmp_path, capfd, change):
    avoid_file.path.write_text(json.dumps(json.loads(avoid_file.path.read_text()) | change))
    assert chosen_by(tmp_path) == "estimate"
    assert f"ignoring {avoid_file.path}" in capfd.readouterr().err


def test_the_doctor_replaces_a_damaged_avoid_file(command, avoid_file, model_file, tmp_path):
    avoid_file.path.write_text("{")
    assert "Run clpace doctor" in command("tune", model_file, "--cache-dir", tmp_path).complaint()
    outcome = command("doctor", "--only", "map", "--cache-dir", tmp_path)
    assert (outcome.status, avoid_file.path.exists()) == (0, False)
    assert "healthy; 1 checks right" in outcome.out
