"""Cases for every dtype that some kernel of an op takes, as the registry lists them."""

from __future__ import annotations

import ast
import itertools
from pathlib import Path

import generators  # noqa: F401  (fills GENERATORS)
import numpy as np
from case import GENERATORS, Case, Draw, Types, dtype_named
from command import Schema, schemas

EVERY_DTYPE = [
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bool",
    "complex64",
    "complex128",
    "string",
]
FLOAT32 = np.dtype(np.float32)


def covered_elsewhere() -> set[str]:
    """The ops that test files name in a top-level string `COVERS`, in place of a generator."""
    return {
        op
        for file in Path(__file__).parent.glob("test_*.py")
        for statement in ast.parse(file.read_text()).body
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "COVERS"
        for op in ast.literal_eval(statement.value).split()
    }


def ops_with_kernels() -> list[str]:
    """Those that need a generator. The core's own give a graph its structure, and need none."""
    covered = covered_elsewhere()
    return [
        op for op, schema in schemas().items() if schema["plugin"] != "core" and op not in covered
    ]


def row_choices(schema: Schema, kernel: dict) -> dict[str, list[str]]:
    return {
        attr["name"]: [
            dtype
            for dtype in attr["allowed"] or EVERY_DTYPE
            if dtype in EVERY_DTYPE and dtype in kernel["types"].get(attr["name"], EVERY_DTYPE)
        ]
        for attr in schema["attrs"]
        if attr["kind"] in ("type", "list(type)")
    }


def type_combinations(op: str) -> list[Types]:
    schema, found = schemas()[op], {}
    for kernel in schema["kernels"]:
        choices = row_choices(schema, kernel)
        for names in itertools.product(*choices.values()):
            found[names] = dict(zip(choices, map(dtype_named, names), strict=True))
    return list(found.values())


def make_case(draw: Draw, op: str, types: Types) -> Case:
    case = GENERATORS[op](draw, op, types)
    case.inputs = [np.asarray(x) for x in case.inputs]
    case.attrs = {**types, **case.attrs}
    return case


def make_cases(draw: Draw, op: str, at_least: int) -> list[Case]:
    """Every combination of types at least once. float32, which has the most kernels, gets more."""
    combinations = type_combinations(op)
    common = [types for types in combinations if FLOAT32 in types.values()] or combinations
    chosen = combinations * -(-at_least // len(combinations))
    chosen += [draw.pick(common) for _ in range(at_least // 2)]
    return [make_case(draw, op, types) for types in chosen]
