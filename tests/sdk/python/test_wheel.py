"""The wheel, as a user and a plugin's author meet it."""

import os
import sys
import zipfile

import pytest
from support import (
    IS_THOROUGH,
    ROOT,
    STAGE,
    compile_plugin,
    constant_plugin,
    run,
    run_python,
)

(WHEEL,) = STAGE.glob("*.whl")
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
CLASSIFY = """
import numpy, opdock
digits = opdock.prefix() / "share/opdock/examples/digits"
model = opdock.Context().load_model(digits / "digits.pb")
print(model.run({"image": numpy.load(digits / "sample.npy")}, "digit")["digit"].tolist())
"""
SOURCES = {"wheel": WHEEL}
if IS_THOROUGH:
    SOURCES |= {"checkout": ROOT, "git": f"git+file://{ROOT}"}


@pytest.mark.parametrize("source", SOURCES)
def test_in_a_clean_environment_it_runs_a_model(tmp_path, source):
    python = tmp_path / "bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path, env=CLEAN)
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", SOURCES[source], env=CLEAN)
    assert run(python, "-c", CLASSIFY, cwd=tmp_path, env=CLEAN) == "[6]\n"
    assert "AddV2" in run(tmp_path / "bin/opdock", "ops", cwd=tmp_path, env=CLEAN)


def test_one_typed_abi3_wheel_holds_everything():
    assert "-cp311-abi3-" in WHEEL.name
    wanted = ["py.typed", "_native.pyi", "prefix/include/opdock/plugin.h", "prefix/bin/opdock"]
    wanted += ["prefix/lib/libopdock.so.1", "prefix/lib/opdock/plugins/cpu.so"]
    assert {f"opdock/{name}" for name in wanted} <= set(zipfile.ZipFile(WHEEL).namelist())


def test_it_imports_no_framework_until_asked():
    code = "import opdock, sys; opdock.Context().ops.AddV2(1, 2); print(*sys.modules)"
    assert not {"jax", "onnxruntime", "tensorflow", "torch"} & set(run_python(code).split())


def test_another_wheel_offers_its_plugins(tmp_path):
    (tmp_path / "vendor/kernels").mkdir(parents=True)
    (tmp_path / "vendor/__init__.py").touch()
    compile_plugin(constant_plugin(42), tmp_path / "vendor/kernels/answer.so")
    (tmp_path / "vendor-1.dist-info").mkdir()
    (tmp_path / "vendor-1.dist-info/METADATA").write_text("Name: vendor\nVersion: 1\n")
    entries = "[opdock.plugins]\ngood = vendor.kernels\nbroken = absent.kernels\n"
    (tmp_path / "vendor-1.dist-info/entry_points.txt").write_text(entries)
    code = """if True:
        import opdock, warnings
        with warnings.catch_warnings(record=True) as seen:
            print(opdock.Context().ops.Answer([0.0]).tolist(), seen[0].message)
    """
    assert run_python(code, cwd=tmp_path).startswith("[42.0] opdock skips the entry point 'broken'")
    assert "Answer" in run(sys.executable, "-m", "opdock", "ops", cwd=tmp_path)
