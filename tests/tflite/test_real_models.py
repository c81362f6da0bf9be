import numpy as np
import pytest

from clpace_models.tflite_writer import schema
from tflite.harness import (
    BUILTIN,
    IS_LITERT,
    REFERENCE,
    XNNPACK,
    Delegated,
    Session,
    assert_all_close,
)

FLOAT_MODELS = [
    "deeplabv3_257_f32",
    "mlperf_resnet8_f32",
    "mobilenet_v1_1.0_224_f32",
    "mobilenet_v2_1.0_224_f32",
    "mp_face_detection_full_range_sparse",
    "mp_face_detection_short_range",
    "mp_hand_landmark_lite",
    "mp_selfie_segmentation",
    "resnet18",
    "resnet50",
    "squeezenet1.1_f32",
]


def seeded_inputs(session):
    random = np.random.default_rng(0)
    return [
        random.uniform(*((0, 256) if x["dtype"] == np.uint8 else (-1, 1)), x["shape"]).astype(
            x["dtype"]
        )
        for x in session.interpreter.get_input_details()
    ]


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_float_models_run_whole(real_model, name):
    model = real_model(f"{name}.tflite").read_bytes()
    session = Delegated(model, XNNPACK)
    feeds = seeded_inputs(session)
    results = session(feeds)
    session.assert_whole()
    if not IS_LITERT and "Convolution2DTransposeBias" in session.taken()[0]:
        pytest.skip("tflite-runtime cannot run this model without the delegate")
    assert_all_close(results, Session(model, XNNPACK)(feeds))


def test_a_real_model_takes_another_batch(real_model):
    model = real_model("mlperf_resnet8_f32.tflite").read_bytes()
    session = Delegated(model, XNNPACK)
    (one,) = seeded_inputs(session)
    for feeds in ([one], [np.concatenate([one, -one, one / 2])]):
        assert_all_close(session(feeds), Session(model)(feeds))
    session.assert_whole()


@pytest.mark.parametrize(
    "name",
    ["mlperf_kws_dscnn_dynrange", "mobilenet_v2_1.0_224_int8", "ssd_mobilenet_v1_coco_uint8"],
)
def test_quantized_models_are_as_close_as_the_cpu_paths_are_to_each_other(real_model, name):
    model = real_model(f"{name}.tflite").read_bytes()
    session = Delegated(model, XNNPACK)
    feeds = seeded_inputs(session)
    results = [run(feeds) for run in (session, Session(model, XNNPACK), Session(model, BUILTIN))]
    session.assert_whole()
    for outputs in zip(*results, strict=True):
        ours, default, builtin = (np.float64(y) for y in outputs)
        allowed = max(1.5 * np.abs(default - builtin).max(), 0.02 * np.abs(default).max())
        assert np.abs(ours - default).max() <= allowed


def test_int8_mobilenet_keeps_its_bytes_and_is_as_right_as_xnnpack(real_model):
    model = real_model("mobilenet_v2_1.0_224_int8.tflite").read_bytes()
    session = Delegated(model, XNNPACK)
    (x,) = session.interpreter.get_input_details()
    runs = [session, Session(model, XNNPACK), Session(model, REFERENCE)]
    errors = np.zeros(2)
    for seed in range(4):
        image = np.random.default_rng(seed).integers(0, 256, x["shape"]).astype(x["dtype"])
        *results, reference = (np.float64(run([image])[0]) for run in runs)
        errors += np.abs(results - reference).reshape(2, -1).mean(axis=1)
    ours, xnnpacks = errors
    # One tie that rounds the other way changes every later layer, so a device may differ by chance.
    assert ours <= 1.5 * xnnpacks

    buffers = schema.ModelT.InitFromPackedBuf(model).buffers
    in_file = sum(buffer.data.size for buffer in buffers if buffer.data is not None)
    (report,) = session.reports()
    assert report["weight_bytes"] <= 1.2 * in_file
