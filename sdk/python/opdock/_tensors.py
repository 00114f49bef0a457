"""Converts between tensors and other Python objects."""

import contextlib
import itertools
import math
import numbers
import reprlib
import sys
from collections.abc import Callable
from typing import Any

import numpy
from numpy.typing import NDArray

from opdock import _native
from opdock._errors import InvalidArgumentError
from opdock._native import Tensor

_DLPACK_VERSION = (1, 1)
_DLPACK_CUDA = 2
_MAX_ELEMENTS_SHOWN = 32
_NUMPY_TYPES = (numpy.ndarray, numpy.generic)
_LITERAL_TYPES = (bool, int, float, complex, str, bytes, list, tuple, range)

# What Python's own numbers become when nothing else decides, by NumPy's kind.
_USUAL_DTYPES = {"b": "bool", "i": "int32", "u": "uint64", "f": "float32", "c": "complex64"}
_NUMBER_KINDS = {"u": numbers.Integral, "f": numbers.Real, "c": numbers.Complex}
_STRING_KINDS = "OSUT"
# NumPy has these only through the package ml_dtypes, which gives a 4-bit element a whole byte.
FLOAT8_DTYPES = ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu")
PACKED_DTYPES = ("float4_e2m1fn", "int4", "uint4")
_STORED_AS = {"bfloat16": "uint16", **dict.fromkeys(FLOAT8_DTYPES, "uint8")}
_FLOAT64_EXACT_BELOW = 2**53


def dtype_name(dtype: Any) -> str:
    """opdock's name for a dtype of NumPy's or of a framework's."""
    if isinstance(dtype, type | numpy.dtype):
        dtype = numpy.dtype(dtype)
        return "string" if dtype.kind in _STRING_KINDS else str(dtype.name)
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def _numpy_dtype(name: str) -> numpy.dtype[Any]:
    if name not in _STORED_AS and name not in PACKED_DTYPES:
        return numpy.dtype(name)
    try:
        import ml_dtypes

        dtype: numpy.dtype[Any] = numpy.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError) as error:
        raise TypeError(f"NumPy has {name} only with the package ml_dtypes") from error
    return dtype


def is_literal(value: Any) -> bool:
    """Whether it is made of Python's own values, and so has no dtype yet."""
    return not isinstance(value, _NUMPY_TYPES) and isinstance(value, _LITERAL_TYPES)


def _from_strings(array: NDArray[Any]) -> Tensor:
    items = tuple(each.encode() if isinstance(each, str) else each for each in array.flat)
    for item in items:
        if not isinstance(item, bytes):
            raise TypeError(f"a tensor cannot hold {item!r}")
    return _native.from_bytes("string", array.shape, items)


def _share_array(array: NDArray[Any]) -> Tensor | None:
    name = array.dtype.type.__name__  # It is much quicker to get than the dtype's own name.
    stored = _STORED_AS.get(name) if array.dtype.isnative else None
    shared = _native.from_buffer(array.view(stored) if stored else array)
    return shared._reinterpret(name) if stored and shared is not None else shared


def _pack(array: NDArray[Any]) -> bytes:
    nibbles = numpy.zeros(array.size + array.size % 2, numpy.uint8)
    nibbles[: array.size] = array.reshape(-1).view(numpy.uint8) & 15
    return (nibbles[::2] | nibbles[1::2] << 4).tobytes()


def _unpack(data: bytes, count: int) -> NDArray[Any]:
    pairs = numpy.frombuffer(data, numpy.uint8)
    return numpy.stack([pairs & 15, pairs >> 4], -1).reshape(-1)[:count]


def _from_array(array: NDArray[Any]) -> Tensor:
    """Copies the array only if opdock cannot read it where it lies."""
    if array.dtype.kind in _STRING_KINDS:
        return _from_strings(array)
    shared = _share_array(array)
    if shared is not None:
        return shared
    if array.dtype.name in PACKED_DTYPES:
        return _native.from_bytes(array.dtype.name, array.shape, _pack(array))
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return _native.from_bytes(array.dtype.name, array.shape, array.tobytes())


def _read_literal(value: Any, becomes_float: bool) -> tuple[NDArray[Any], str]:
    """An array that holds it, exactly unless it becomes a float, and NumPy's kind for its items.

    Strings and large numbers stay Python's objects: NumPy drops a string's trailing zero bytes, and
    rounds [2**63 + 1, 1] to floats.
    """
    array = numpy.array(value)
    kind = array.dtype.kind
    may_be_rounded = (
        not becomes_float
        and array.dtype == numpy.float64
        and (abs(array) >= _FLOAT64_EXACT_BELOW).any()
    )
    if kind not in _STRING_KINDS and not may_be_rounded:
        return array, kind
    items = numpy.array(value, dtype=object)
    for number_kind, number_type in _NUMBER_KINDS.items():
        if items.size and all(isinstance(item, number_type) for item in items.flat):
            return items, number_kind
    return items, kind


def _fit(array: NDArray[Any], kind: str, dtype: numpy.dtype[Any]) -> NDArray[Any] | None:
    """The numbers in that dtype, or None if it cannot hold them. Only a float may be rounded."""
    if kind == "c" and dtype.kind != "c":
        return None
    is_exact = dtype.kind in "biu" or "int" in dtype.name
    with contextlib.suppress(OverflowError, ValueError), numpy.errstate(all="ignore"):
        if array.dtype == object and not is_exact:
            array = array.astype(complex if kind == "c" else float)
        converted = array.astype(dtype)
        if not is_exact or numpy.array_equal(
            converted.astype(int) if dtype.kind == "V" else converted, array
        ):
            return converted
    return None


def _from_literal(value: Any, dtype: str | None) -> Tensor:
    becomes_float = "float" in dtype if dtype else isinstance(value, float)
    array, kind = _read_literal(value, becomes_float)
    if kind in _STRING_KINDS or dtype == "string":
        return _from_strings(array.astype(object))
    wanted = dtype or _USUAL_DTYPES.get(kind, array.dtype.name)
    converted = _fit(array, kind, _numpy_dtype(wanted))
    if converted is None and (dtype or array.dtype == object):
        raise TypeError(f"{reprlib.repr(value)} does not fit {wanted}")
    return _from_array(array if converted is None else converted)


def _capsule_of(context: _native.Context, value: Any, **options: Any) -> Any:
    device_type, index = value.__dlpack_device__()
    if device_type == _DLPACK_CUDA:
        options["stream"] = context.cuda_stream(index)
    try:
        return value.__dlpack__(max_version=_DLPACK_VERSION, **options)
    except TypeError:
        # Before DLPack 1.0 nothing was copied, and there was no way to say so.
        if options.get("copy") is False:
            del options["copy"]
        return value.__dlpack__(**options)


def _is_immutable(value: Any) -> bool:
    """These libraries' arrays are values, though DLPack may not mark them as read-only."""
    return type(value).__module__.partition(".")[0] in ("jax", "jaxlib", "tensorflow")


def _from_dlpack(context: _native.Context, value: Any) -> Tensor:
    capsule = _capsule_of(context, value)
    try:
        return context.from_capsule(capsule, _is_immutable(value))
    except InvalidArgumentError:
        # On CUDA, an owner may queue its copy after it has ordered opdock's stream.
        if value.__dlpack_device__()[0] == _DLPACK_CUDA:
            raise
    # It is misaligned, and only its owner can copy it.
    return context.from_capsule(_capsule_of(context, value, copy=True))


def _from_torch(context: _native.Context | None, torch: Any, value: Any) -> Tensor:
    """DLPack has no way to say that a view is negated or conjugated lazily."""
    value = value.resolve_conj().resolve_neg()
    if context is None:
        return _from_array(numpy.asarray(value))
    if not value.is_cuda:
        return _from_dlpack(context, value)
    # PyTorch exports only from its current device.
    with torch.cuda.device(value.device):
        return _from_dlpack(context, value)


def as_tensor(context: _native.Context | None, value: Any, dtype: str | None = None) -> Tensor:
    """Shares an array's memory where it can. `dtype` applies only to literals."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, _NUMPY_TYPES):
        return _from_array(numpy.asarray(value))
    if is_literal(value):
        return _from_literal(value, dtype)
    torch = sys.modules.get("torch")
    if isinstance(value, getattr(torch, "Tensor", ())):
        return _from_torch(context, torch, value)
    if context is not None and hasattr(value, "__dlpack__"):
        return _from_dlpack(context, value)
    shared = _native.from_buffer(value)
    if shared is not None:
        return shared
    if hasattr(value, "__array__"):
        return _from_array(numpy.asarray(value))
    raise TypeError(f"a {type(value).__name__} cannot be made a tensor")


def cast(tensor: Tensor, dtype: str) -> Tensor:
    if tensor.dtype == dtype:
        return tensor
    return _from_array(to_numpy(tensor).astype(_numpy_dtype(dtype)))


def copied_tensor(value: Any) -> Tensor:
    """A tensor in host memory that later changes to `value` do not reach."""
    return _native.from_bytes(*reduce_tensor(as_tensor(None, value))[1])


def as_input(context: _native.Context, value: Any, dtype: str | None, is_kept: bool) -> Tensor:
    """Converts an input. One that a stateful op may keep is copied from the caller's array."""
    tensor = as_tensor(context, value, dtype)
    is_copied = is_kept and tensor is not value and tensor.device == "cpu"
    return copied_tensor(tensor) if is_copied else tensor


def as_mutable(context: _native.Context, value: Any) -> tuple[Tensor, Callable[[], None] | None]:
    """A tensor through which `value` can be written, and what to call once it has been."""
    if isinstance(value, Tensor):
        return value, None
    if isinstance(value, numpy.ndarray) and value.dtype.kind not in _STRING_KINDS:
        shared = _share_array(value)
        if shared is not None:
            return shared, None
        if not value.flags.writeable:
            raise InvalidArgumentError("the op writes it, but it is read-only")
        copy = _from_array(value)
        return copy, lambda: numpy.copyto(value, to_numpy(copy))
    torch: Any = sys.modules.get("torch")
    if torch and torch.is_tensor(value):
        if value.is_conj() or value.is_neg():
            raise TypeError("the op writes it, but it is a lazily negated or conjugated view")
        with torch.cuda.device(value.device) if value.is_cuda else contextlib.nullcontext():
            shared = context.from_capsule(_capsule_of(context, value))
        return shared, lambda: torch.autograd.graph.increment_version(value)
    is_value = _is_immutable(value)
    if hasattr(value, "__dlpack__") and not is_value:
        shared = context.from_capsule(_capsule_of(context, value, copy=False))
    else:
        shared = (
            None if is_value or isinstance(value, numpy.generic) else _native.from_buffer(value)
        )
    if shared is None:
        raise TypeError(
            f"the op writes it, but a {type(value).__name__} cannot be written in place"
        )
    return shared, None


def require_apart(values: list[Any]) -> None:
    """The core refuses mutable inputs that overlap, but it sees only the copies of some arrays."""
    arrays = [value for value in values if isinstance(value, numpy.ndarray)]
    if any(numpy.shares_memory(*pair) for pair in itertools.combinations(arrays, 2)):
        raise InvalidArgumentError("two inputs that the op writes share memory")


def reduce_tensor(tensor: Tensor) -> tuple[Any, tuple[str, tuple[int, ...], Any]]:
    return _native.from_bytes, (tensor.dtype, tensor.shape, tensor._to_bytes())


def _is_shared_with_numpy(tensor: Tensor) -> bool:
    copied = (*PACKED_DTYPES, "string", "resource", "variant")
    return tensor.device == "cpu" and tensor.dtype not in copied


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    if tensor.device != "cpu":
        tensor = tensor.cpu()
    if stored := _STORED_AS.get(tensor.dtype):
        return numpy.asarray(tensor._reinterpret(stored)).view(_numpy_dtype(tensor.dtype))
    if _is_shared_with_numpy(tensor):
        return numpy.asarray(tensor)
    data = tensor._to_bytes()
    if isinstance(data, tuple):
        return numpy.array(data, dtype=object).reshape(tensor.shape)
    nibbles = _unpack(data, math.prod(tensor.shape))
    return nibbles.view(_numpy_dtype(tensor.dtype)).reshape(tensor.shape)


def to_array(tensor: Tensor, dtype: Any, copy: bool | None) -> NDArray[Any]:
    if copy is False and not _is_shared_with_numpy(tensor):
        raise ValueError(f"NumPy cannot share a {tensor.dtype} tensor on {tensor.device}")
    array = to_numpy(tensor)
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))


def to_list(tensor: Tensor) -> Any:
    return to_numpy(tensor).tolist()


def describe_tensor(tensor: Tensor) -> str:
    text = f"{tensor.dtype}{list(tensor.shape)} on {tensor.device}"
    is_plain = _is_shared_with_numpy(tensor) and tensor.dtype not in _STORED_AS
    if is_plain and math.prod(tensor.shape) <= _MAX_ELEMENTS_SHOWN:
        text += ": " + " ".join(numpy.array2string(to_numpy(tensor), separator=", ").split())
    return f"<opdock.Tensor {text}>"
