"""The delegate against the CPU kernels of ai-edge-litert or, without it, tflite-runtime."""

import pytest

pytest.register_assert_rewrite("tflite.harness")
