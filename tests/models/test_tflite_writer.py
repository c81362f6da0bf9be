import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from clpace_models.tflite_writer import Quantization, TfliteWriter, options, schema


def test_quantized_constants_and_dynamic_dimensions():
    writer = TfliteWriter()
    x = writer.input((-1, 3))
    stored = writer.constant([2, 4, 8], np.int8, quantization=Quantization(0.5, zero_point=2))
    real, total = writer.tensor((3,)), writer.tensor((-1, 3))
    writer.operator("DEQUANTIZE", [stored], [real], version=2)
    relu = schema.ActivationFunctionType.RELU
    writer.operator("ADD", [x, real], [total], options("Add", fusedActivationFunction=relu))

    interpreter = Interpreter(model_content=writer.serialize([total]))
    interpreter.resize_tensor_input(x, (2, 3), strict=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(x, np.array([[1, 1, 1], [-2, -2, -2]], np.float32))
    interpreter.invoke()
    assert interpreter.get_tensor(total).tolist() == [[1, 2, 4], [0, 0, 1]]


def test_constants_are_aligned():
    writer = TfliteWriter()
    contents = [bytes([200 + length]) * length for length in (5, 7, 18)]
    model = writer.serialize([writer.constant(np.frombuffer(data, np.uint8)) for data in contents])
    assert [model.index(data) % 16 for data in contents] == [0, 0, 0]


def test_a_misspelt_option_is_an_error():
    with pytest.raises(ValueError, match=r"no field stride_w; it has .*strideW"):
        options("Conv2D", stride_w=2)
