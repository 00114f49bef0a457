#!/usr/bin/env python3
"""Counts what AMD's compiler makes of the products' shaders. It needs Mesa's RADV, but no GPU.

The figure is the instructions in one round of the loop over the depth, for each multiply-add of the
product. Both sides of every branch count, and a tile's inner loop counts once for each term.
"""

import glob
import os
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parents[3] / "plugins/vulkan/kernels"
FLOAT32, FLOAT16, TILE_DEPTH = 1, 19, 16
QUADS, BACKWARDS = 32, 16

# A title, the shader, the dtype, the variant, and how often the innermost loop runs in a round.
CASES = [
    ("MatMul", "matmul", FLOAT32, QUADS, TILE_DEPTH),
    ("MatMul in float16", "matmul", FLOAT16, QUADS, TILE_DEPTH),
    ("MatMul of one row", "row_product", FLOAT32, QUADS, 1),
    ("Conv2D", "convolution", FLOAT32, QUADS, TILE_DEPTH),
    ("Conv2D of 3 channels", "convolution", FLOAT32, 0, TILE_DEPTH),
    ("Conv2DBackpropInput", "convolution", FLOAT32, QUADS | BACKWARDS, TILE_DEPTH),
    ("Depthwise", "depthwise", FLOAT32, QUADS, 1),
]


def compile_for_amd(source: Path, dtype: int, variant: int, folder: Path) -> str:
    program, spirv = folder / "compile_pipeline", folder / "shader.spv"
    if not program.exists():
        subprocess.check_call(["cc", HERE / "compile_pipeline.c", "-lvulkan", "-o", program])
    level = "-O0" if '"product.glsl' in source.read_text() else "-O"  # As in embed_shaders.sh.
    subprocess.check_call(["glslc", level, "--target-env=vulkan1.2", source, "-o", spirv])
    settings = {
        "VK_ICD_FILENAMES": glob.glob("/usr/share/vulkan/icd.d/radeon_icd*.json")[0],
        "RADV_FORCE_FAMILY": "navi21",
        "RADV_DEBUG": "shaders,shaderstats,nocache",
    }
    command = [program, spirv, *map(str, (0, dtype, dtype, variant, 256, 65535))]
    return subprocess.check_output(
        command, env=os.environ | settings, stderr=subprocess.STDOUT, text=True
    )


def find_loops(listing: str) -> list[list[str]]:
    """The instructions from each label to the last branch back to it, shortest first."""
    instructions: list[str] = []
    labels, loops = {}, {}
    for line in listing[listing.rindex("disasm:") :].splitlines():
        if label := re.match(r"(BB\d+):", line):
            labels[label[1]] = len(instructions)
        elif line.startswith("\t"):
            instructions.append(line.split()[0])
            if (branch := re.search(r"branch\w* (BB\d+)", line)) and branch[1] in labels:
                loops[branch[1]] = instructions[labels[branch[1]] :]
    return sorted(loops.values(), key=len)


def describe(listing: str, inner_rounds: int) -> str:
    def multiply_adds(loop: list[str]) -> int:
        return sum(bool(re.match(r"v_(fma|mac|mad)\w*_f32", each)) for each in loop)

    loops = [loop for loop in find_loops(listing) if multiply_adds(loop)]
    inner = loops[0]
    around = (
        next(len(x) for x in loops[1:] if multiply_adds(x) >= 32)
        if inner_rounds > 1
        else len(inner)
    )
    ratio = (around + (inner_rounds - 1) * len(inner)) / (inner_rounds * multiply_adds(inner))
    figures = dict(re.findall(r"^([\w ]+): (\d+)$", listing, re.MULTILINE))
    spills = int(figures["Spilled SGPRs"]) + int(figures["Spilled VGPRs"])
    return f"{ratio:6.2f} for each multiply-add, {figures['VGPRs']:>3} VGPRs, {spills} spills"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for title, shader, dtype, variant, rounds in CASES:
            listing = compile_for_amd(KERNELS / f"{shader}.comp", dtype, variant, Path(name))
            print(f"{title:22}", describe(listing, rounds))
