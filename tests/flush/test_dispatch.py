"""What reaches the driver. How good the schedules are is tested natively, on a virtual clock."""

import json
import os
import signal

import pytest

RUNS = 20
MOST_SETTLING_RUNS = 400


def settle(subject):
    """Returns what the driver counted in each run on the way."""
    counts = []
    while not subject.report()["schedule"]["settled"]:
        counts.append(subject.infer()[1])
        assert len(counts) < MOST_SETTLING_RUNS
    return counts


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
    expected = [subject.infer(seed)[0] for seed in range(RUNS)]
    assert len(set(expected)) == RUNS
    for policy in ("adaptive", "period", "doubling", "1", "5"):
        subject.open(policy)
        assert [subject.infer(seed)[0] for seed in range(RUNS)] == expected, policy


def test_learning_ends_and_leaves_plain_runs(start):
    subject = start("adaptive")
    counts = settle(subject)
    assert {run["waits"] for run in counts} == {1}
    assert sum(run["kernel_events"] for run in counts) <= 2
    assert subject.report()["costs"]["defers"]
    report = subject.report()
    assert len(report["costs"]["kernel_us"]) == report["launches"]
    assert len(report["costs"]["predicted_by_period_us"]) == report["launches"]
    for _ in range(5):
        assert_plain_run(subject)


def test_implausible_timestamps_do_not_reach_the_profiler(start):
    subject = start("never")
    subject.break_timestamps()
    assert subject.count_timestamps() == 0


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


def test_a_driver_s_costs_reach_other_plans_in_the_next_process(start, tmp_path):
    settle(start("adaptive"))
    (saved,) = tmp_path.glob("flush/*-driver.json")
    # On this driver, the host's enqueues and the kernels would take equally long.
    lesson = json.loads(saved.read_text())
    lesson["costs"] |= {name: 0 for name in lesson["costs"] if name.endswith("_us")}
    lesson["costs"] |= {"enqueue_us": 50, "flush_us": 20, "contention": 0, "kernel_us": [50] * 40}
    saved.write_text(json.dumps(lesson | {"flush_after": [10]}))

    other = start("period")
    assert other.report()["costs"] is None
    assert len(other.report()["schedule"]["flush_after"]) >= 3
    assert_plain_run(other)


def test_a_damaged_cache_file_is_learned_over(start, tmp_path):
    subject = start("adaptive")
    settle(subject)
    (saved,) = tmp_path.glob("flush/*-adaptive.json")
    saved.write_text(saved.read_text()[:100])

    subject.open("adaptive")
    assert subject.report()["costs"] is None
    settle(subject)
    assert json.loads(saved.read_text())["version"] == 1


def test_a_launch_that_fails_while_learning_costs_one_inference(start):
    subject = start("adaptive")
    expected = subject.infer()[0]
    for _ in range(MOST_SETTLING_RUNS):
        if subject.report()["schedule"]["settled"]:
            break
        subject.fail_launch(6)
        with pytest.raises(RuntimeError):
            subject.infer(seed=1)
        assert subject.infer()[0] == expected
    assert subject.report()["schedule"]["settled"]
