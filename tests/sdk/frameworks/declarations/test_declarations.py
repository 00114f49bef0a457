"""Our hand-written declarations agree with the real headers. `./dev declarations` runs this."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from assertions import ROOT, claims_of_definitions, claims_of_header, failures

CACHE = Path(os.environ["OPDOCK_DEV_CACHE"])
TORCH = f"pytorch-{os.environ['OPDOCK_TORCH_RELEASE']}"
PACKAGES = "lib/python3.*/site-packages"
TENSORFLOW = f"frameworks/{PACKAGES}/tensorflow/include"
TENSORFLOW_HEADERS = ["tensorflow/c/ops.h"] + [
    f"tensorflow/c/{name}{ending}.h"
    for name in ("c_api", "eager/c_api", "kernels")
    for ending in ("", "_experimental")
]


@dataclass
class Api:
    ours: str
    folder: str  # Of the real headers, as a pattern in the cache.
    headers: list[str]
    flags: tuple[str, ...] = ()

    def text(self):
        return (ROOT / self.ours).read_text()

    def check(self, claims):
        (folder,) = {each.resolve() for each in CACHE.glob(self.folder)}
        return failures(list(claims), self.headers, f"-isystem{folder}", *self.flags)

    def check_header(self, text):
        # These tables grow with each release.
        return self.check(claims_of_header(text, frozenset({"OrtApi", "OrtEpApi", "XLA_FFI_Api"})))


XLA = "sdk/frameworks/jax/xla_api.h"
APIS = {
    "dlpack": Api("sdk/plugin/dlpack/dlpack.h", f"{TORCH}/include", ["ATen/dlpack.h"]),
    "libtensorflow": Api("sdk/libtensorflow/c_api_types.h", TENSORFLOW, TENSORFLOW_HEADERS),
    # From C++17 on, the header's `noexcept` would be a part of each function's type.
    "onnxruntime": Api(
        "sdk/frameworks/onnxruntime/onnxruntime_api.h",
        "onnxruntime-headers/include/onnxruntime/core/session",
        ["onnxruntime_c_api.h"],
        ("-std=c++14",),
    ),
    "onnxruntime provider": Api(
        "sdk/frameworks/onnxruntime/provider/provider_api.h",
        "onnxruntime-headers/include/onnxruntime/core/session",
        ["onnxruntime_c_api.h"],
        ("-std=c++14",),
    ),
    "pytorch": Api(
        "sdk/frameworks/pytorch/torch_api.h",
        f"{TORCH}/include",
        ["torch/csrc/stable/c/shim.h"],
        ("-DUSE_CUDA",),
    ),
    "tensorflow": Api("sdk/frameworks/tensorflow/tensorflow_api.h", TENSORFLOW, TENSORFLOW_HEADERS),
    "tvm-ffi": Api(
        "plugins/tvm_ffi/tvm_api.h",
        f"python/{PACKAGES}/tvm_ffi/include",
        ["tvm/ffi/extra/c_env_api.h"],
    ),
    "xla": Api(XLA, f"python/{PACKAGES}/jaxlib/include", ["xla/ffi/api/c_api.h"]),
}


@pytest.mark.parametrize("name", APIS)
def test_a_header_agrees_with_the_real_one(name):
    errors = APIS[name].check_header(APIS[name].text())
    assert not errors, errors


def test_the_newer_xla_differs_only_in_two_names_and_its_minor_version():
    newer = Api(XLA, f"{TORCH}/{PACKAGES}/jaxlib/include", APIS["xla"].headers)
    text = newer.text().replace("XLA_FFI_Extension_Base", "XLA_FFI_InternalExtension")
    text = text.replace("XLA_FFI_Extension_Type", "XLA_FFI_InternalExtension_Type")
    errors = newer.check_header(text.replace("XLA_FFI_API_MINOR = 3", "XLA_FFI_API_MINOR = 4"))
    assert not errors, errors


def test_libtensorflow_defines_each_function_as_tensorflow_declares_it():
    texts = [each.read_text() for each in ROOT.glob("sdk/libtensorflow/*.c")]
    claims = [claim for text in texts for claim in claims_of_definitions(text)]
    assert len(claims) > 200
    # C++ sees a second overload of this function, so a cast picks the one that C has.
    name, c_type = "TFE_NewTensorHandle", "TFE_TensorHandle *(*)(const TF_Tensor *, TF_Status *)"
    picked = f"std::remove_pointer_t<decltype(static_cast<{c_type}>({name}))>"
    errors = APIS["libtensorflow"].check(c.replace(f"decltype({name})", picked) for c in claims)
    assert not errors, errors


def test_the_numbers_that_cross_unconverted_are_equal():
    codes = """CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS
        PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED
        INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED"""
    dtypes = """INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 BOOL BFLOAT16 COMPLEX64 COMPLEX128
        STRING RESOURCE VARIANT"""
    pairs = [(each, each) for each in codes.split() + dtypes.split()]
    pairs += [("FLOAT16", "HALF"), ("FLOAT32", "FLOAT"), ("FLOAT64", "DOUBLE")]
    assert not APIS["tensorflow"].check(f"+OD_{ours} == +TF_{theirs}" for ours, theirs in pairs)
    assert not APIS["xla"].check(
        f"+OD_{each} == +XLA_FFI_Error_Code_{each}" for each in codes.split()
    )


@pytest.mark.parametrize(
    ("name", "right", "wrong", "complaint"),
    [
        ("dlpack", "uint8_t code;\n  uint8_t bits;", "uint8_t bits, code;", "DLDataType, bits)"),
        ("dlpack", "kDLVulkan = 7", "kDLVulkan = 8", "kDLVulkan == 8"),
        ("libtensorflow", "char str[23]", "char str[22]", "sizeof(TF_TString_Small)"),
        ("onnxruntime", "unused_391[23]", "unused_391[22]", "offsetof(OrtApi, GetTensorElement"),
        ("onnxruntime provider", "  void *unused_validate;\n", "", "offsetof(OrtEpFactory, Create"),
        ("pytorch", "uint32_t line", "uint64_t line", "decltype(aoti_torch_check)"),
        ("pytorch", "UINT64_C(10)", "UINT64_C(11)", "TORCH_VERSION_2_10_0"),
        ("tensorflow", "X(int64_t, TF_Dim", "X(int, TF_Dim", "decltype(TF_Dim)"),
        ("xla", "  void *unused_types;\n", "", "offsetof(XLA_FFI_Args, args)"),
    ],
)
def test_a_planted_mistake_in_a_header_is_found(name, right, wrong, complaint):
    errors = APIS[name].check_header(APIS[name].text().replace(right, wrong))
    assert re.search("static.assert.*" + re.escape(complaint), errors), errors


def test_a_planted_mistake_in_a_definition_is_found():
    claims = claims_of_definitions("int TF_Dim(void *tensor, int axis) { return 0; }")
    assert "decltype(TF_Dim)" in APIS["libtensorflow"].check(claims)
