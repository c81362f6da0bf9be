import pytest

from clpace_tools import sweep_experiment
from clpace_tools.sweep_experiment import Point, best_fixed, mean_error, predict
from clpace_tools.timing import Timing


def test_a_sweep_measures_predicts_and_draws(command, model_file, tmp_path):
    plot = tmp_path / "sweep.svg"
    flags = ["--periods", "1,2,24", "--runs", 3, "--plot", plot, "--json"]
    result = command("sweep", model_file, *flags).json()

    points = {point["policy"]: point for point in result["points"]}
    assert list(points) == ["1", "2", "24", "never", "doubling", "period", "adaptive"]
    assert points["1"]["flushes"] == result["partitions"][0]["launches"] - 1
    assert points["never"]["flushes"] == 0
    assert all(point["runs"] == 3 and point["predicted_us"] for point in points.values())
    assert result["identical_outputs"]
    for engine in ("MNN", "TFLite on Mali", "Arm Compute Library"):
        assert engine in plot.read_text()


def test_the_table_names_the_other_engines(command, built_in):
    outcome = command("sweep", built_in, "--runs", 1)
    assert outcome.status == 0
    assert "Arm Compute Library" in outcome.out
    assert "Prediction" in outcome.out


def test_outputs_that_depend_on_the_policy_fail_the_sweep(command, built_in, monkeypatch):
    open_runner = sweep_experiment.open_runner

    def open_faulty(workload, options, policy):
        runner = open_runner(workload, options, policy)
        if policy == "doubling":
            runner.infer = lambda: [output + 1 for output in runner.first_outputs]
        return runner

    monkeypatch.setattr("clpace_tools.sweep.open_runner", open_faulty)
    assert "flush=doubling" in command("sweep", built_in, "--runs", 1).complaint(status=1)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--periods", "0,4"),
        ("--periods", "some"),
        ("--flush", "8"),
        ("--plot", "sweep.txt"),
        ("--plot", "missing/sweep.png"),
    ],
)
def test_bad_flags_are_named(command, flag, value):
    assert flag in command("sweep", "squeezenet", flag, value).complaint()


def test_predictions_add_up_over_partitions():
    def report(*by_period):
        return {"costs": {"predicted_by_period_us": by_period}}

    reports = [report(9, 7, 5, 6), report(30, 20), {"costs": None}]
    assert [predict(reports, policy) for policy in ("1", "3", "never")] == [39, 25, 26]
    assert predict([{"costs": None}], "1") is None


def test_learned_policies_are_not_candidates_for_the_best_fixed_one():
    points = [
        Point(policy, 0, Timing(median, median, median, 1), predicted)
        for policy, median, predicted in [("4", 100, 90), ("never", 200, 240), ("adaptive", 50, 50)]
    ]
    assert best_fixed(points).policy == "4"
    assert mean_error(points) == pytest.approx(0.1)
