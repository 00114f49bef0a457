"""Times PyTorch on CUDA in true float32 and bfloat16, on the work of timings.cc and as it does."""

import statistics
import time

import torch


def milliseconds(work, calls):
    times = []
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times[1:]) * 1e3


def time_rows(dtype):
    def sample(*dims):
        return (torch.rand(*dims, device="cuda") * 2 - 1).to(dtype)

    x, y, a, b = sample(8192, 8192), sample(8192, 8192), sample(4096, 4096), sample(4096, 4096)
    terms, layers = sample(8192), torch.nn.functional
    images = sample(32, 64, 56, 56).contiguous(memory_format=torch.channels_last)
    filters = sample(64, 64, 3, 3).contiguous(memory_format=torch.channels_last)
    rows = {
        "copy": lambda: y.copy_(x),
        "Relu": x.relu,
        "AddV2": lambda: x + y,
        "Gelu": lambda: layers.gelu(x),
        "LayerNorm": lambda: layers.layer_norm(x, terms.shape, terms, terms),
        "RmsNorm": lambda: layers.rms_norm(x, terms.shape, terms),
        "Sum of all": x.sum,
        "Sum of rows": lambda: x.sum(1),
        "Sum of columns": lambda: x.sum(0),
        "Softmax": lambda: x.softmax(1),
        "Transpose": lambda: x.t().contiguous(),
        "MatMul": lambda: a @ b,
        "Conv2D": lambda: layers.conv2d(images, filters, padding=1),
    }
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}, in {dtype}")
    for name, work in rows.items():
        print(f"  {name:22} {milliseconds(work, 20):10.3f} ms")


if __name__ == "__main__":
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    time_rows(torch.float32)
    time_rows(torch.bfloat16)
