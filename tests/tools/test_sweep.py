import pytest
from matplotlib.figure import Figure

from clpace_tools import sweep_experiment
from clpace_tools.sweep_experiment import Point, best_fixed, contenders, mean_error, predict
from clpace_tools.sweep_plot import save_plot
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
    assert "none stands out" in outcome.out  # one run says nothing of the noise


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


@pytest.mark.parametrize(
    ("spread", "runs", "expected"),
    [(1, 100, ["8"]), (20, 100, ["8", "4"]), (20, 10000, ["8"]), (0, 2, ["8", "4", "never"])],
)
def test_a_best_period_must_lead_by_more_than_the_noise(spread, runs, expected):
    points = [
        Point(policy, flushes, Timing(median, median - spread, median + spread, runs), None)
        for policy, flushes, median in [("4", 5, 103), ("8", 2, 100), ("never", 0, 150)]
    ]
    assert [point.policy for point in contenders(points)] == expected


def test_the_legend_lies_outside_the_data(monkeypatch, tmp_path):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    policies = ["2", "10", "16", "24", "never", "doubling", "adaptive"]
    save_plot([Point(p, 1, Timing(9, 8, 10, 9), 9) for p in policies], 30, "", tmp_path / "p.png")
    (figure,) = figures
    figure.draw_without_rendering()
    ((legend,), (axes,)) = figure.legends, figure.axes
    assert not legend.get_window_extent().overlaps(axes.get_window_extent())
