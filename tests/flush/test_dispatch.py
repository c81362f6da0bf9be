"""What reaches the driver. How good the schedules are is tested natively, on a virtual clock."""

import json
import os
import signal

import pytest

SETTLING_RUNS = 20


def settle(subject):
    for _ in range(SETTLING_RUNS):
        subject.infer()
    assert subject.report()["schedule"]["settled"]


def assert_plain_run(subject):
    report = subject.report()
    flushes = len(report["schedule"]["flush_after"])
    expected = {"launches": report["launches"], "flushes": flushes, "waits": 1, "kernel_events": 0}
    assert subject.infer()[1] == expected


def test_fixed_policies_flush_where_they_say(start):
    subject = start("never")
    kernels = subject.report()["launches"]
    assert 12 <= kernels <= 15
    schedules = {
        "never": [],
        "1": list(range(1, kernels)),
        "4": list(range(4, kernels, 4)),
        "1000": [],
        "doubling": [1, 3, 7],
    }
    for policy, flush_after in schedules.items():
        subject.open(policy)
        assert subject.report()["schedule"]["flush_after"] == flush_after
        assert_plain_run(subject)


def test_every_run_of_every_policy_gives_the_same_bits(start):
    subject = start("never")
    expected = [subject.infer(seed)[0] for seed in range(SETTLING_RUNS)]
    assert len(set(expected)) == SETTLING_RUNS
    for policy in ("adaptive", "period", "doubling", "1", "5"):
        subject.open(policy)
        assert [subject.infer(seed)[0] for seed in range(SETTLING_RUNS)] == expected, policy


@pytest.mark.parametrize("has_timestamps", [True, False])
def test_learning_ends_and_leaves_plain_runs(start, has_timestamps):
    subject = start("adaptive")
    if not has_timestamps:
        subject.break_timestamps()
    assert not subject.report()["schedule"]["settled"]
    settle(subject)
    report = subject.report()
    assert len(report["costs"]["kernel_us"]) == report["launches"]
    assert len(report["costs"]["predicted_by_period_us"]) == report["launches"]
    for _ in range(5):
        assert_plain_run(subject)


def test_what_was_learned_outlives_a_killed_process(start):
    first = start("adaptive")
    settle(first)
    learned = first.report()
    os.kill(first.process_id(), signal.SIGKILL)

    second = start("adaptive")
    restored = second.report()
    assert restored["schedule"]["flush_after"] == learned["schedule"]["flush_after"]
    assert restored["costs"]["predicted_us"] == pytest.approx(learned["costs"]["predicted_us"])
    assert_plain_run(second)


def test_a_damaged_cache_file_is_learned_over(start, tmp_path):
    subject = start("adaptive")
    settle(subject)
    (saved,) = (tmp_path / "flush").iterdir()
    saved.write_text(saved.read_text()[:100])

    subject.open("adaptive")
    assert subject.report()["costs"] is None
    settle(subject)
    assert json.loads(saved.read_text())["version"] == 1


def test_a_launch_that_fails_while_learning_costs_one_inference(start):
    subject = start("adaptive")
    expected = subject.infer()[0]
    for _ in range(SETTLING_RUNS):
        subject.fail_launch(6)
        with pytest.raises(RuntimeError):
            subject.infer(seed=1)
        assert subject.infer()[0] == expected
    assert subject.report()["schedule"]["settled"]
