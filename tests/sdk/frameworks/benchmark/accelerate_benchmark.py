"""Times each call that `accelerate` takes by default, at its smallest size, beside PyTorch's."""

import statistics
import time
import timeit
from functools import partial

import torch
from torch.nn import functional

import opdock

ROUNDS, CALLS = 31, 50


def calls(dtype):
    def random(*shape):
        return torch.randn(shape, dtype=dtype)

    attend = functional.scaled_dot_product_attention
    if dtype == torch.bfloat16:
        yield "linear, one row", partial(functional.linear, random(1, 256), random(256, 256))
        yield "linear, 16 rows", partial(functional.linear, random(16, 256), random(256, 256))
        yield "attention", partial(attend, random(1, 8, 1, 64), *random(2, 1, 8, 128, 64))
    else:
        yield "attention", partial(attend, *random(3, 1, 8, 64, 64))
    yield "gelu", partial(functional.gelu, random(16, 1024), approximate="tanh")
    yield "rms_norm", partial(functional.rms_norm, random(64, 1024), [1024], random(1024))


def seconds(call):
    call()
    return timeit.Timer(call, timer=time.process_time).timeit(CALLS)


torch.set_num_threads(1)
if torch.backends.cpu.get_cpu_capability() == "AVX2":
    opdock.configure(disabled_cpu_features="avx512f")
print("PyTorch's time over that under accelerate")
for dtype in (torch.float32, torch.bfloat16):
    for name, call in calls(dtype):
        ratios = []
        for _ in range(ROUNDS):
            stock = seconds(call)
            with opdock.torch.accelerate() as report:
                ratios.append(stock / seconds(call))
        result = f"{statistics.median(ratios):.2f}" if report.calls else "not taken"
        print(f"  {name:16} {dtype!s:15} {result}")
