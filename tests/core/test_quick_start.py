"""With `start=quick`, a draft gives the first answers while the real kernels are being built."""

import pytest

import clpace
from core.subjects import SUBJECTS


@pytest.mark.parametrize(("runtime", "precision"), [("tflite", "fp16"), ("onnxruntime", "fp32")])
def test_a_draft_answers_until_the_real_kernels_take_over(runtime, precision, tmp_path):
    subject = SUBJECTS[runtime]("layers")
    settings = {"start": "quick", "precision": precision, "cache_dir": tmp_path}
    session = subject.open(**settings)
    draft = clpace.reports()[-1]
    assert (draft["draft"], draft["schedule"]["settled"], draft["nodes_left"]) == (True, False, [])

    subject.check(session, precision)
    while (real := clpace.reports()[-1])["draft"]:
        subject.check(session, precision)
    subject.check(session, precision)

    warm = subject.check_on_opencl(**settings)
    assert (warm["draft"], warm["built_from_source"]) == (False, 0)
    assert real["kernels"] == warm["kernels"] != draft["kernels"]


def test_a_few_kernels_are_waited_for():
    subject = SUBJECTS["tflite"]()
    session = subject.open(start="quick", cache_dir="")
    assert not clpace.reports()[-1]["draft"]
    subject.check(session)
