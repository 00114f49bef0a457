"""What must hold in Python and in every framework. A subclass says how to call an op there."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import CPU, PROBES, RMS_NORM, TAPS, assert_close, rms_norm, sample, taps, text_of

ECHO_DEFAULTS = '-3 inf 1 a"b int8 [*] 1 0 float16'


class SharedCases:
    # What the framework raises for an op's error.
    error = None

    def call(self, plugin, op, *inputs, **attrs):
        """Takes NumPy arrays and lists of them, and returns a list of NumPy arrays."""
        raise NotImplementedError

    def dtype(self, name):
        return np.dtype(name)

    @pytest.mark.parametrize(
        ("shape", "dtype"), [((3, 5, 16), "float32"), ((7,), "float64"), ((0, 4), "float32")]
    )
    def test_rms_norm_matches_numpy(self, shape, dtype):
        x, gamma = sample(*shape, dtype=dtype), sample(shape[-1], dtype=dtype) + 2
        assert_close(*self.call(RMS_NORM, "RmsNorm", x, gamma), rms_norm(x, gamma))
        (y,) = self.call(RMS_NORM, "RmsNorm", x, gamma, epsilon=0.3)
        assert_close(y, rms_norm(x, gamma, 0.3))

    @pytest.mark.parametrize(
        ("offsets", "weights"),
        [([0, 3, 1], [0.5, -2.0, 0.1]), ([0, 3, 1], [1.0, 2.0, 3.0]), ([5], [1.0])],
    )
    def test_two_outputs_and_list_attributes(self, offsets, weights):
        x = sample(4, 11)
        results = self.call(TAPS, "Taps", x, offsets=offsets, weights=weights)
        for actual, expected in zip(results, taps(x, offsets, weights), strict=True):
            assert_close(actual, expected)

    def test_defaults_of_every_kind_cross(self):
        assert text_of(*self.call(PROBES, "Echo", sample(1))) == ECHO_DEFAULTS

    def test_attributes_of_every_kind_cross(self):
        kinds = [self.dtype("int64"), self.dtype("bool")]
        attrs = {"count": 2**40, "limit": 1e-5, "flag": False, "mode": "é x", "extent": [2, -1]}
        (text,) = self.call(
            PROBES,
            "Echo",
            sample(1),
            kind=self.dtype("float64"),
            flags=[False],
            kinds=kinds,
            **attrs,
        )
        assert text_of(text) == f"{2**40} 1e-05 0 é x float64 [2,?] 0 int64 bool"

    def test_lists_of_tensors_cross(self):
        parts = [sample(2, 3), sample(2, 3) + 1, sample(2, 3) + 2]
        assert_close(*self.call(CPU, "Pack", parts, axis=1), np.stack(parts, 1))
        rows = self.call(CPU, "Unpack", np.stack(parts), num=3)
        assert_close(np.stack(rows), np.stack(parts))

    def test_an_attribute_decides_an_output_dtype(self):
        x = sample(5) * 10
        assert_close(*self.call(CPU, "Cast", x, DstT=self.dtype("int32")), x.astype(np.int32))

    def test_a_shape_error_keeps_its_message(self):
        with pytest.raises(self.error, match="RmsNorm.*last sizes of x and gamma"):
            self.call(RMS_NORM, "RmsNorm", sample(2, 4), sample(5))

    def test_an_attribute_error_keeps_its_message(self):
        with pytest.raises(self.error, match="Taps.*a weight for each offset"):
            self.call(TAPS, "Taps", sample(2, 4), offsets=[0, 1], weights=[1.0])

    def test_a_kernel_error_keeps_its_message(self):
        x = sample(3, 4)
        x[2, 1] = np.nan
        with pytest.raises(self.error, match="Taps.*row 2 has no peak"):
            self.call(TAPS, "Taps", x, offsets=[0], weights=[1.0])


class EagerCases(SharedCases):
    """For the ways of calling that need no compiling."""

    def test_only_the_kernel_knows_a_size(self):
        x = sample(20)
        assert_close(*self.call(PROBES, "Positives", x), x[x > 0])

    def test_an_input_decides_a_shape(self):
        x = sample(3, 4)
        assert_close(*self.call(CPU, "Sum", x, np.array([1], np.int32)), x.sum(1))

    def test_more_sets_of_attributes_than_are_kept_on_several_threads(self):
        x, gamma = sample(2, 8), sample(8)

        def check(step):
            (y,) = self.call(RMS_NORM, "RmsNorm", x, gamma, epsilon=step / 64)
            assert_close(y, rms_norm(x, gamma, step / 64))

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(check, range(300)))


def leaves(results):
    if isinstance(results, list | tuple):
        return [leaf for result in results for leaf in leaves(result)]
    return [np.asarray(results)]


def convert(function, inputs):
    return [list(map(function, x)) if isinstance(x, list) else function(x) for x in inputs]
