"""Checks that CUDA tensors cross with no copy, and in order on the framework's current stream.

A framework that is missing, or has no CUDA device, is skipped.
"""

import os
import sys
import unittest
from pathlib import Path

import numpy as np

import opdock

# Otherwise JAX takes most of the device's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

PLUGINS = Path(__file__).resolve().parent / "python/plugins"
RMS_NORM, PROBES = PLUGINS / "rms_norm.so", PLUGINS / "probes.so"
CPU = opdock.prefix() / "lib/opdock/plugins/cpu.so"
X = np.random.default_rng(1).normal(size=(512, 1024)).astype(np.float32)
GAMMA = np.linspace(1, 2, 1024, dtype=np.float32)
# Long enough that work which ignored the stream would run first.
DELAY_CYCLES = 200_000_000

try:
    import torch
except ImportError:
    torch = None
try:
    import jax
except ImportError:
    jax = None


def assert_normalized(actual, x=X):
    wide = x.astype(np.float64)
    expected = wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + 1e-6) * GAMMA
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def address_of(place):
    return int(np.asarray(place).view(np.uint64)[0])


def stream_of(place):
    return int(np.asarray(place).view(np.uint64)[1])


@unittest.skipUnless(torch and torch.cuda.is_available(), "needs PyTorch with CUDA")
class PyTorch(unittest.TestCase):
    def setUp(self):
        self.norm = opdock.torch.load(RMS_NORM).RmsNorm
        self.x, self.gamma = torch.tensor(X).cuda(), torch.tensor(GAMMA).cuda()
        self.norm(self.x, self.gamma)
        torch.cuda.synchronize()

    def late_copy(self):
        """The current stream fills it only after a delay."""
        late = torch.zeros_like(self.x)
        torch.cuda._sleep(DELAY_CYCLES)
        return late.copy_(self.x)

    def test_nothing_is_copied(self):
        locate = opdock.torch.load(PROBES, skip_refused=True).Locate
        self.assertEqual(address_of(locate(self.x[3:]).cpu()), self.x[3:].data_ptr())
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            y = self.norm(self.x, self.gamma)
            torch.cuda.synchronize()
        on_device = [x.name for x in profile.events() if x.device_type.name == "CUDA"]
        self.assertEqual(on_device, ["rms_norm_rows"])
        assert_normalized(y.cpu())

    def test_the_kernel_is_given_the_current_stream(self):
        locate = opdock.torch.load(PROBES, skip_refused=True).Locate
        for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
            with torch.cuda.stream(stream):
                self.assertEqual(stream_of(locate(self.x).cpu()), stream.cuda_stream)

    def test_it_keeps_to_the_current_stream_without_blocking(self):
        for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
            with torch.cuda.stream(stream):
                self.norm(self.late_copy(), self.gamma).neg()
                stream.synchronize()
                y = self.norm(self.late_copy(), self.gamma).neg()
                self.assertFalse(stream.query())
                assert_normalized(-y.cpu())

    def test_a_cuda_graph_captures_it(self):
        stream, graph, x = torch.cuda.Stream(), torch.cuda.CUDAGraph(), torch.ones_like(self.x)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            self.norm(x, self.gamma)
        with torch.cuda.graph(graph, stream=stream):
            y = self.norm(x, self.gamma)
        x.copy_(self.x)
        graph.replay()
        assert_normalized(y.cpu())

    def test_releasing_tensors_leaves_a_capture_valid(self):
        ctx, graph = opdock.Context(), torch.cuda.CUDAGraph()
        held = [ctx.tensor(self.x), torch.from_dlpack(ctx.ops.Neg(self.x))]
        with torch.cuda.graph(graph):
            held.clear()
            y = -self.x
        graph.replay()
        np.testing.assert_array_equal(y.cpu(), -X)

    def test_a_cuda_graph_cannot_capture_an_input_on_the_host(self):
        stream, on_host = torch.cuda.Stream(), torch.tensor(GAMMA)
        with torch.cuda.stream(stream):
            assert_normalized(self.norm(self.x, on_host).cpu())
        with (
            torch.cuda.graph(torch.cuda.CUDAGraph(), stream=stream),
            self.assertRaisesRegex(RuntimeError, "cannot capture a copy"),
        ):
            self.norm(-self.x, on_host)

    def test_strided_inputs_opcheck_and_compile(self):
        assert_normalized(self.norm(self.x[::2], self.gamma).cpu(), X[::2])
        torch.library.opcheck(self.norm, (self.x, self.gamma))
        compiled = torch.compile(lambda x, gamma: -self.norm(-x, gamma), fullgraph=True)
        assert_normalized(compiled(self.x, self.gamma).cpu())

    def test_errors(self):
        with self.assertRaisesRegex(RuntimeError, "RmsNorm: no kernel fits on cuda:0"):
            self.norm(self.x.double(), self.gamma.double())
        gather = opdock.torch.load(CPU, skip_refused=True).GatherV2
        with self.assertRaisesRegex(RuntimeError, "INVALID_ARGUMENT.*GatherV2"):
            gather(self.gamma, torch.tensor([5000]).cuda(), torch.tensor(0))
        opdock.torch.synchronize()

    def test_accelerate(self):
        nn, images = torch.nn, self.x[:6, :64].reshape(2, 3, 8, 8)
        model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Linear(6, 5), nn.Softmax(-1)).cuda()
        with opdock.torch.accelerate(everything=True) as report:
            y = model(images)
        torch.testing.assert_close(y, model(images), rtol=1e-2, atol=1e-3)
        self.assertEqual(set(report.calls["cuda"]), {"convolution", "addmm", "_softmax"})

    def test_dlpack_shares_memory_and_orders_streams(self):
        ctx = opdock.Context(plugins=[RMS_NORM, PROBES])
        self.assertEqual(address_of(ctx.ops.Locate(self.x)), self.x.data_ptr())
        gamma = ctx.tensor(self.gamma)
        ctx.ops.RmsNorm(self.x, gamma)
        with torch.cuda.stream(torch.cuda.Stream()):
            late = ctx.tensor(self.late_copy())
            result = ctx.ops.RmsNorm(late, gamma)
        with torch.cuda.stream(torch.cuda.Stream()):
            shared = torch.from_dlpack(result)
            assert_normalized(shared.cpu())
        self.assertEqual(address_of(ctx.ops.Locate(result)), shared.data_ptr())

    def test_dlpack_takes_strided_and_negated_views_in_order(self):
        ctx = opdock.Context(plugins=[RMS_NORM])
        assert_normalized(ctx.ops.RmsNorm(self.late_copy()[::2], self.gamma), X[::2])
        np.testing.assert_array_equal(ctx.tensor(self.late_copy().t()), X.T)
        np.testing.assert_array_equal(ctx.tensor(torch.complex(self.x, self.x).conj().imag), -X)

    @unittest.skipUnless(torch and torch.cuda.device_count() > 1, "needs two GPUs")
    def test_dlpack_takes_a_tensor_that_is_not_on_the_current_device(self):
        y = opdock.Context(plugins=[RMS_NORM]).ops.RmsNorm(self.x.to("cuda:1"), GAMMA)
        self.assertEqual((y.device, torch.cuda.current_device()), ("cuda:1", 0))
        assert_normalized(y)


@unittest.skipUnless(jax and jax.default_backend() == "gpu", "needs JAX with CUDA")
class Jax(unittest.TestCase):
    def test_nothing_is_copied(self):
        x, locate = jax.numpy.asarray(X), opdock.jax.load(PROBES, skip_refused=True).Locate
        self.assertEqual(address_of(jax.jit(locate)(x)), x.unsafe_buffer_pointer())

    def test_it_keeps_to_the_stream_under_jit(self):
        norm = opdock.jax.load(RMS_NORM).RmsNorm

        @jax.jit
        def model(x, gamma, identity):
            for _ in range(50):
                identity = identity @ identity
            return -norm(x * identity[0, 0], gamma)

        for sign in (1, -1):
            assert_normalized(-model(sign * X, GAMMA, jax.numpy.eye(4096)), sign * X)

    def test_xla_captures_it_beside_its_own_work(self):
        neg = opdock.jax.load("cuda", skip_refused=True).Neg

        def model(x):
            for _ in range(10):
                x = neg(x) + 1
            return x

        options = {"xla_gpu_enable_command_buffer": "FUSION,CUSTOM_CALL"}
        lowered = jax.jit(model).lower(X)
        self.assertIn("opdock.capturable_", lowered.as_text())
        compiled = lowered.compile(options)
        for sign in (1, -1, 1):
            np.testing.assert_allclose(compiled(sign * X), sign * X, atol=1e-5)

    def test_dlpack_shares_memory(self):
        ctx, x = opdock.Context(plugins=[RMS_NORM, PROBES]), jax.numpy.asarray(X)
        self.assertEqual(address_of(ctx.ops.Locate(x)), x.unsafe_buffer_pointer())
        result = ctx.ops.RmsNorm(x, GAMMA)
        shared = jax.numpy.from_dlpack(result)
        self.assertEqual(address_of(ctx.ops.Locate(result)), shared.unsafe_buffer_pointer())
        assert_normalized(shared)


if __name__ == "__main__":
    sys.exit(not unittest.main(verbosity=2, exit=False).result.wasSuccessful())
