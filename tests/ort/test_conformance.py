"""ONNX's own single-node cases: each is right on OpenCL, or declined when the session is made."""

import warnings
from functools import cache

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

import forced_variant
from ort.harness import cpu_session, opencl_session

NEWEST_OPSET = 22


@cache
def node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def float_cases():
    for case in node_cases():
        graph = case.model.graph
        edge = [*graph.input[:1], *graph.output]
        is_float = all(value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for value in edge)
        if len(graph.node) == 1 and graph.input and is_float:
            yield case


def serialized(model, newest_opset=NEWEST_OPSET):
    model.ir_version = min(model.ir_version, 10)
    for opset in model.opset_import:
        opset.version = min(opset.version, newest_opset)
    return model.SerializeToString()


def fault_in(session, case):
    names = [value.name for value in case.model.graph.input]
    try:
        for inputs, outputs in case.data_sets:
            feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True)}
            for actual, expected in zip(session.run(None, feeds), outputs, strict=True):
                assert actual.shape == expected.shape
                np.testing.assert_allclose(actual, expected, case.rtol, case.atol)
    except Exception as error:
        return repr(error)
    return None


def passes_on_cpu(model, case):
    try:
        return fault_in(cpu_session(model), case) is None
    except Exception:
        return False


def passed_and_declined(cases, newest_opset=NEWEST_OPSET):
    passed, declined, faults = [], [], {}
    for case in cases:
        model = serialized(case.model, newest_opset)
        if not passes_on_cpu(model, case):
            continue
        try:
            session = opencl_session(model, log_level="error")
        except Exception as error:
            if "fallback to CPU EP has been explicitly disabled" in str(error):
                declined.append(case.name)
            else:
                faults[case.name] = repr(error)
            continue
        if fault := fault_in(session, case):
            faults[case.name] = fault
        else:
            passed.append(case.name)
            forced_variant.note()
    print(f"{len(passed)} passed, {len(declined)} declined: {' '.join(declined)}")
    assert faults == {}
    return passed, declined


def test_attention_cases_pass_unless_they_want_scores():
    operators = {"Attention", "RotaryEmbedding"}
    cases = [case for case in float_cases() if case.model.graph.node[0].op_type in operators]
    passed, declined = passed_and_declined(cases, newest_opset=25)
    want_scores = {case.name for case in cases if len(case.model.graph.node[0].output) > 3}
    assert set(declined) <= want_scores
    assert len(passed) > 30


def test_cases_pass_or_are_declined():
    passed, declined = passed_and_declined(float_cases())
    # An older CPU provider passes fewer cases, so the bound is a share: 600 of today's 627.
    assert len(passed) >= 600 / 627 * (len(passed) + len(declined)) > 500
