"""Every kernel, in every dtype that it takes, gives what TensorFlow gives."""

from __future__ import annotations

import functools
from pathlib import Path

import pytest
from batch import Batch
from case import GENERATORS, Arrays, Case, Draw
from command import SEED, kernel_selections, schemas
from compare import differences
from oracle import expected_outputs
from sampling import covered_elsewhere, make_cases, ops_with_kernels

CASES_PER_OP = 80


@functools.lru_cache(maxsize=1)
def cases_and_answers(op: str) -> list[tuple[Case, Arrays]]:
    cases = make_cases(Draw(SEED, op), op, CASES_PER_OP)
    return [(case, expected_outputs(op, case)) for case in cases]


@pytest.mark.parametrize(
    ("op", "selection"),
    [(op, selection) for op in ops_with_kernels() for selection in kernel_selections(op)],
)
def test_results_match(op: str, selection: str, tmp_path: Path) -> None:
    assert schemas()[op]["kernels"], f"{op} has no kernel"
    assert op in GENERATORS, f"{op} has a kernel, so it needs a generator of cases"
    batch = Batch(tmp_path, Draw(SEED, op + selection))
    for case, _ in cases_and_answers(op):
        batch.add(op, case)
    run = batch.run(kernel_selections(op)[selection])
    assert run.returncode == 0, run.stderr
    problems = [
        problem
        for (case, expected), files in zip(cases_and_answers(op), batch.results, strict=True)
        for problem in differences(case, files, expected)
    ]
    if problems:
        pytest.fail(f"{len(problems)} differ:\n" + "\n".join(problems[:8]), pytrace=False)


def test_every_generator_has_its_op() -> None:
    assert set(GENERATORS) <= set(ops_with_kernels())
    assert covered_elsewhere() <= set(schemas())
