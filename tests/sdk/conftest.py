import os

import pytest

pytest.register_assert_rewrite("shared_cases", "support")

# These tests are for the CPU, even on a machine with a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"


@pytest.fixture
def ctx():
    from support import PROBES, RMS_NORM, TAPS

    import opdock

    with opdock.Context(plugins=[RMS_NORM, TAPS, PROBES]) as context:
        yield context
