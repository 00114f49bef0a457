"""Cases for the ops on images and boxes."""

from __future__ import annotations

import numpy as np
from case import Case, Draw, Types, generates, int32


def images(draw: Draw, dtype: np.dtype) -> np.ndarray:
    shape = [draw.integer(1, 3), *draw.integers(2, 1, 14), draw.pick([1, 3, 3, 8])]
    return draw.moderate(dtype, shape, 100)


@generates("ResizeBilinear ResizeNearestNeighbor")
def resize(draw: Draw, op: str, types: Types) -> Case:
    pixels = images(draw, types["T"])
    size = [draw.pick([old, 2 * old, draw.integer(1, 40)]) for old in pixels.shape[1:3]]
    attrs = draw.pick([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    return Case([pixels, int32(size)], attrs, ulps=4 * (op == "ResizeBilinear"), scale=100)


@generates("CropAndResize")
def crop_and_resize(draw: Draw, op: str, types: Types) -> Case:
    pixels, count = images(draw, types["T"]), draw.integer(0, 5)
    boxes = draw.sprinkled(draw.rng.uniform(-0.2, 1.2, [count, 4]).astype(np.float32), [0, 1])
    batches = int32(draw.integers(count, 0, len(pixels) - 1))
    attrs = {
        "method": draw.pick(["bilinear", "nearest"]),
        "extrapolation_value": draw.pick([0.0, 1.5]),
    }
    return Case([pixels, boxes, batches, int32(draw.integers(2, 1, 9))], attrs, ulps=4, scale=100)


@generates("NonMaxSuppressionV2 NonMaxSuppressionV3")
def suppression(draw: Draw, op: str, types: Types) -> Case:
    count = draw.pick([0, 3, 20, 20, 300])
    # A coarse grid gives equal boxes, flat ones, and overlaps that equal the threshold.
    boxes = (draw.rng.integers(0, 9, [count, 4]) / 8).astype(types["T"])
    thresholds = [draw.pick([0, 0.25, 0.5, 0.75, 1]), draw.pick([-np.inf, 0, 0.5])]
    thresholds = [np.array(value, types["T_threshold"]) for value in thresholds]
    limit = int32(draw.integer(0, count + 2))
    inputs = [boxes, draw.values(types["T"], [count]), limit, *thresholds]
    return Case(inputs if op.endswith("V3") else inputs[:-1])
