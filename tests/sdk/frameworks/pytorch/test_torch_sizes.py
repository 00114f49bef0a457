"""The sizes that PyTorch's compiler and exporter are told."""

import pytest
import torch
from support import CPU, PROBES, QUIRKS, RMS_NORM
from torch._dynamo.testing import CompileCounterWithBackend

import opdock

dip = opdock.torch.load(QUIRKS, skip_refused=True).Dip
positives = opdock.torch.load(PROBES, skip_refused=True).Positives
norm = opdock.torch.load(RMS_NORM).RmsNorm
add = opdock.torch.load(CPU, skip_refused=True).AddV2
FAR = 5_000_000


@pytest.fixture(autouse=True)
def _forget_compiled():
    torch.compiler.reset()


def export(function, example, size=None, strict=False):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x)

    sizes = ({0: size or torch.export.Dim("n")},)
    return torch.export.export(Model(), (example,), dynamic_shapes=sizes, strict=strict)


def traced_length(at):
    """It reads only the size, so a compiler may drop the op."""
    return lambda x: torch.full((), dip(x, at=at).shape[0])


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("at", [7, 777, FAR])
def test_a_size_that_differs_at_one_value_compiles_rightly(backend, at):
    compiled = torch.compile(traced_length(at), backend=backend, dynamic=True, fullgraph=True)
    for size in (100, at + 1, at, at - 1, 100):
        assert compiled(torch.empty(size)) == size - (size == at)


def test_sizes_far_apart_share_a_graph():
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(traced_length(2**40), backend=counter, dynamic=True, fullgraph=True)
    assert [compiled(torch.empty(size)) for size in (5, 2, 200_000)] == [5, 2, 200_000]
    assert counter.frame_count == 1


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("decomposes", [False, True])
def test_an_exported_size_is_right_or_an_error(strict, decomposes):
    def exported(at):
        program = export(traced_length(at), torch.empty(100), strict=strict)
        return (program.run_decompositions() if decomposes else program).module()

    near, far = exported(777), exported(FAR)
    assert [near(torch.empty(size)) for size in (776, 777, 778)] == [776, 776, 778]
    assert far(torch.empty(FAR + 1)) == FAR + 1
    with pytest.raises(RuntimeError, match="Runtime assertion failed"):
        far(torch.empty(FAR))


@pytest.mark.parametrize("size", [None, torch.export.Dim("n", max=4096), torch.export.Dim.DYNAMIC])
def test_an_exported_batch_stays_dynamic_for_the_ops_that_follow(size):
    gamma, weights = torch.rand(8), torch.rand(2, 1, 3)

    def model(x):
        y = add(norm(x, gamma), x) + x
        return torch.conv1d(y.view(-1, 1, 8), weights).flatten(1)

    program = export(model, torch.rand(3, 8), size)
    for module in (program.module(), program.run_decompositions().module()):
        for x in (torch.rand(1, 8), torch.rand(2, 8), torch.rand(50, 8)):
            torch.testing.assert_close(module(x), model(x))


def chain(x):
    kept = positives(positives(x) - 1)
    return dip(kept, at=2**40) + kept


def test_data_dependent_sizes_chain_and_export():
    example, x = torch.tensor([2.0, -1.0, 3.0]), torch.tensor([0.5, 4.0, -2.0, 2.0, 6.0])
    compiled = torch.compile(chain, backend="aot_eager", fullgraph=True, dynamic=True)
    program = export(chain, example)
    for function in (compiled, program.module(), program.run_decompositions().module()):
        assert function(example).tolist() == [2, 4]
        assert function(x).tolist() == [6, 2, 10]
        assert function(-x.abs()).tolist() == []


def test_a_guess_from_a_data_dependent_size_is_checked():
    compiled = torch.compile(
        lambda x: traced_length(5)(positives(x)), backend="aot_eager", fullgraph=True
    )
    assert compiled(torch.tensor([1.0, 1, 1, 0, 0])) == 3
    with pytest.raises(RuntimeError, match="Runtime assertion failed"):
        compiled(torch.ones(5))
