"""EPContext models: writing them, and running them anywhere."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

import archives
import clpace
from clpace import _core
from ort.harness import Net, assert_same, cpu_session, floats, opencl_session, session_options
from ort.test_branches import branch, either, needs_if
from ort.test_guard import PIXELS, check, two_layers
from ort.test_quantized_weights import four_bit, scales


def context_options(cpu_fallback=False, **entries):
    options = session_options(optimize=False, cpu_fallback=cpu_fallback)
    for key, value in entries.items():
        options.add_session_config_entry(f"ep.context_{key}", str(value))
    return options


def generate(model, path, embed_mode="1", **options):
    settings = context_options(enable=1, file_path=path, embed_mode=embed_mode)
    clpace.create_session(model, settings, **options)
    return path


def attribute(node, name):
    return next(it for it in node.attribute if it.name == name)


def small(shape=None):
    net = Net()
    net.add("Softmax", net.add("Add", net.input(floats(2, 8), shape), floats(2, 1)))
    return net


def run_and_report(session, net, **feeds):
    assert_same(session, cpu_session(net.model()), net.feeds | feeds)
    report = clpace.reports()[-1]
    assert report["runs"] > 0
    return report


def assert_ready(session, net):
    report = run_and_report(session, net)
    assert (report["precompiled"], report["built_from_source"], report["runs"]) == (True, 0, 1)
    assert report["schedule"]["settled"]
    assert [node["name"] for node in report["nodes_taken"]] == [node.name for node in net.nodes]
    assert report["nodes_left"] == []


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A model and the file beside it, both named after their source by default."""
    source = tmp_path_factory.mktemp("context") / "small.onnx"
    source.write_bytes(small().model())
    session = clpace.create_session(source, context_options(enable=1, node_name_prefix="mine_"))
    run_and_report(session, small())
    source.unlink()
    return source.parent


@pytest.fixture
def beside(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved") / "small_ctx.onnx"


def edit_node(path, **values):
    model = onnx.load(path)
    for name, value in values.items():
        attribute(model.graph.node[0], name).s = value
    onnx.save(model, path)


def test_a_model_with_its_file_beside_it_is_ready_at_once(beside):
    assert sorted(path.name for path in beside.parent.iterdir()) == [
        "small_ctx.clpace",
        beside.name,
    ]
    (node,) = onnx.load(beside).graph.node
    assert attribute(node, "partition_name").s.startswith(b"mine_")
    assert_ready(opencl_session(beside, cache_dir=""), small())

    with pytest.raises(Exception, match=r"Give the model's path in ep\.context_file_path"):
        opencl_session(beside.read_bytes())
    from_bytes = clpace.create_session(beside.read_bytes(), context_options(file_path=beside))
    assert_ready(from_bytes, small())


def test_model_compiler_embeds_everything(tmp_path):
    opencl_session(small().model())  # registers the library
    device = next(it for it in onnxruntime.get_ep_devices() if it.ep_name == clpace.get_ep_name())
    options = session_options()
    options.add_provider_for_devices([device], {})
    compiler = onnxruntime.ModelCompiler(
        options, small().model(), embed_compiled_data_into_model=True
    )
    assert_ready(opencl_session(compiler.compile_to_bytes(), cache_dir=""), small())

    compiler = onnxruntime.ModelCompiler(options, small().model())
    with pytest.raises(Exception, match="has no folder for the EPContext model's file"):
        compiler.compile_to_bytes()


def test_models_that_differ_only_in_their_ending_keep_their_own_files(tmp_path):
    net = Net()
    net.add("Neg", net.input(floats(2, 8)))
    nets = {tmp_path / "mö del.v1": small(), tmp_path / "mö del.clpace": net}
    for path, net in nets.items():
        generate(net.model(), path, embed_mode="0")
    for path, net in nets.items():
        assert_ready(opencl_session(path, cache_dir=""), net)


def test_a_file_outside_the_models_folder_is_refused(beside, tmp_path):
    outside = shutil.copy(beside.with_suffix(".clpace"), tmp_path / "outside.clpace")
    (beside.parent / "link").symlink_to(outside)
    inside = bytes(beside.with_suffix(".clpace"))
    for name in (
        b"../outside.clpace",
        b"a/../../outside.clpace",
        bytes(outside),
        inside,
        b"link",
        b"",
    ):
        edit_node(beside, ep_cache_context=name)
        with pytest.raises(Exception, match="is not inside its folder"):
            opencl_session(beside)


def test_a_download_cache_may_link_both_files(beside, tmp_path):
    for path in beside.parent.iterdir():
        (tmp_path / path.name).symlink_to(path)
    assert_ready(opencl_session(tmp_path / beside.name), small())


def test_a_missing_file_or_another_models_is_refused(beside):
    file = beside.with_suffix(".clpace")
    file.write_bytes(archives.replaced(file.read_bytes(), "graph/0", lambda graph: graph + b"\0"))
    with pytest.raises(Exception, match=f"{file} was made for another model"):
        opencl_session(beside)
    file.unlink()
    with pytest.raises(Exception, match=f"{file} cannot be opened"):
        opencl_session(beside)


def test_the_saved_graph_changes_only_with_its_version(beside):
    file = beside.with_suffix(".clpace")
    graph = archives.entries(file.read_bytes())["graph/0"]
    assert (graph[0], archives.digest(graph)) == (1, b"ba587e72ba2ba6048a8d68792277ff07")

    file.write_bytes(archives.replaced(file.read_bytes(), "graph/0", lambda it: b"\2" + it[1:]))
    edit_node(beside, partition_name=archives.checksum(file.read_bytes()) + b"_0")
    with pytest.raises(Exception, match="its graph has format version 2"):
        opencl_session(beside)


def test_the_edge_may_be_renamed_but_not_retyped(beside):
    model = onnx.load(beside)
    model.graph.input[0].name = model.graph.node[0].input[0] = "renamed"
    onnx.save(model, beside)
    (actual,) = opencl_session(beside).run(None, {"renamed": floats(2, 8)})
    (expected,) = cpu_session(small().model()).run(None, small().feeds)
    np.testing.assert_allclose(actual, expected, atol=1e-6)

    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, beside)
    with pytest.raises(Exception, match="it has another type for input0 than was saved"):
        opencl_session(beside)


def test_on_another_driver_it_builds_from_source_and_can_be_compiled_again(beside, capfd):
    file = beside.with_suffix(".clpace")
    elsewhere = lambda text: json.dumps(json.loads(text) | {"device": "Mali"}).encode()  # noqa: E731
    file.write_bytes(archives.replaced(file.read_bytes(), "manifest", elsewhere))
    edit_node(beside, partition_name=archives.checksum(file.read_bytes()) + b"_0")
    assert not run_and_report(opencl_session(beside), small())["precompiled"]
    assert capfd.readouterr().err.count("was made for another device or driver (Mali)") == 1

    again = generate(beside, beside.with_name("again.onnx"))
    assert_ready(opencl_session(again, cache_dir=""), small())


def test_open_sizes_are_planned_as_they_come_or_taken_from_a_precompiled_file(tmp_path):
    net, file = small([2, "length"]), tmp_path / "sizes.clpace"
    session = opencl_session(net.model(), optimize=False, recording="on")
    _core.save_precompiled(run_and_report(session, net)["id"], file)
    context = generate(net.model(), tmp_path / "open.onnx", precompiled=file)
    file.unlink()
    session = opencl_session(context, cache_dir="")
    assert run_and_report(session, net)["built_from_source"] == 0
    run_and_report(session, net, input0=floats(2, 12))


@pytest.mark.usefixtures("without_blocks")
def test_the_precision_is_the_models_and_the_guard_still_mends_a_run(tmp_path):
    model = two_layers(first=100)
    context = generate(model, tmp_path / "half.onnx", precision="fp16", cache_dir="")
    session = opencl_session(context, cache_dir=tmp_path)
    report = check(session, model, PIXELS)
    assert (report["precision"], report["half_tensors"], report["built_from_source"]) == (
        "fp16",
        1,
        0,
    )
    assert check(session, model, 1000 * PIXELS)["repeated_runs"] == 1

    session = opencl_session(context, precision="fp32")
    assert check(session, model, PIXELS, tolerance=1e-5)["precision"] == "fp32"


@needs_if
def test_branches_and_attributes_are_saved(tmp_path):
    net = Net()
    flag, x = net.input(True), net.input(floats(2, 8))
    yes = branch(("LeakyRelu", [x], "a", {"alpha": 0.3}))
    no = branch(("Add", [x, "own"], "b"), own=floats(2, 1))
    net.add("If", flag, **either(yes, no))
    session = opencl_session(generate(net.model(), tmp_path / "if.onnx"))
    for value in (True, False):
        run_and_report(session, net, input0=np.array(value))


def test_partitions_around_a_node_on_the_cpu_share_one_file(tmp_path):
    net = Net()
    filters = floats(64, 64, 1, 1) / 8
    x = net.add("Conv", net.input(floats(1, 64, 24, 24)), filters)
    x = net.add("Neg", net.add("Cast", x, to=onnx.TensorProto.DOUBLE))
    net.add("Conv", net.add("Cast", x, to=onnx.TensorProto.FLOAT), -filters)
    path = tmp_path / "mixed.onnx"
    clpace.create_session(net.model(), context_options(True, enable=1, file_path=path))
    assert [node.op_type for node in onnx.load(path).graph.node].count("EPContext") == 2
    assert sorted(it.name for it in tmp_path.iterdir()) == ["mixed.clpace", "mixed.onnx"]

    session = clpace.create_session(path, session_options(), cache_dir="")
    run_and_report(session, net)
    for report in clpace.reports()[-2:]:
        assert (report["runs"], report["built_from_source"]) == (1, 0)
        assert {node["op"] for node in report["nodes_left"]} == {"Cast", "Neg"}


def test_four_bit_weights(tmp_path):
    net = Net(21)
    weights = four_bit(net, onnx.TensorProto.INT4, 33, 5)
    weights = net.add("DequantizeLinear", weights, scales(5))
    net.add("MatMul", net.input(floats(2, 33), ["rows", 33]), weights)
    session = opencl_session(generate(net.model(), tmp_path / "packed.onnx"), optimize=False)
    assert ":4bit" in str(run_and_report(session, net, input0=floats(7, 33))["kernels"])
