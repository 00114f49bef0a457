"""A plugin's ops as XLA FFI targets for JAX, each with "opdock_" before its name."""

import ctypes
import functools
from typing import Any

import jax
import numpy

from opdock import _bridge
from opdock._bridge import Library, synchronize
from opdock._errors import UnimplementedError
from opdock._installation import StrPath
from opdock._op import Op
from opdock._schema import Attr
from opdock._symbolic import SymbolicSpec, infer_symbolic, is_known
from opdock._tensors import as_tensor, dtype_name

__all__ = ["Function", "Library", "load", "synchronize"]

_MAX_COMPILED = 256

# The flags of od_bridge_xla_handler.
_PLATFORM_FLAGS = {"cpu": 0, "CUDA": 1}
_NODE_STATE = 2

# XLA's numbers, as in bridge.c.
_DTYPE_CODES = {
    **{"bool": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5},
    **{"uint8": 6, "uint16": 7, "uint32": 8, "uint64": 9},
    **{"float16": 10, "float32": 11, "float64": 12, "bfloat16": 16},
    **{"complex64": 15, "complex128": 18},
}


@functools.cache
def _register_state_type() -> None:
    for platform, flags in _PLATFORM_FLAGS.items():
        number = ctypes.c_void_p()
        info = _bridge.fetch("xla_state_type", flags, ctypes.byref(number))
        jax.ffi.register_ffi_type(
            f"opdock.{platform}_kernels",
            {"type_id": jax.ffi.pycapsule(number), "type_info": jax.ffi.pycapsule(info)},
            platform=platform,
        )


def _register_target(target: str, name: str, has_node_state: bool) -> None:
    if has_node_state:
        _register_state_type()
    for platform, flags in _PLATFORM_FLAGS.items():
        flags |= _NODE_STATE * has_node_state
        handler = jax.ffi.pycapsule(_bridge.fetch("xla_handler", _bridge.native_op(name), flags))
        stages = {"instantiate": handler, "execute": handler} if has_node_state else handler
        jax.ffi.register_ffi_target(target, stages, platform=platform)


def _is_staging() -> bool:
    """Whether calls are being recorded into a program, as under `jit`, rather than run at once."""
    return isinstance(jax.lax.iota(numpy.int32, 0), jax.core.Tracer)


class Function:
    """Calls an op, on arrays or on tracers. Its attributes are static."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self._compiled = functools.lru_cache(_MAX_COMPILED)(self._compile)
        name, is_stateful = op.schema.name, op.schema.is_stateful
        _register_target(f"opdock_{name}", name, is_stateful)
        if is_stateful:
            _register_target(f"opdock.eager_{name}", name, False)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        schema = self._op.schema
        groups, attrs = schema._bind(args, keywords)
        values = [value for group in groups for value in group]
        arrays = [x if isinstance(x, jax.Array) else jax.numpy.asarray(x) for x in values]
        specs = tuple((x.dtype, x.shape) for x in arrays)
        dtypes = iter(x.dtype for x in arrays)
        attrs = schema._with_dtype_lists(attrs, [[next(dtypes) for _ in xs] for xs in groups])
        key = tuple((name, _frozen(value)) for name, value in attrs.items())
        # An eager call's executable may be evicted, so it cannot be what holds the state.
        is_eager = schema.is_stateful and not _is_staging()
        find = functools.partial(self._compiled, specs, key, is_eager)
        compiled = find(()) or find(_constants(values))
        if compiled is None:
            raise UnimplementedError(
                f"JAX needs the shapes of {schema.name}'s outputs before it runs, and they do not"
                " follow from the attributes, the inputs' shapes and the constant integer inputs"
            )
        return schema._pack_results(compiled(*arrays), attrs)

    def _compile(self, specs: Any, key: Any, is_eager: bool, constants: Any) -> Any:
        """Returns None if the outputs' shapes cannot be inferred."""
        attrs = {name: value for name, (value, _) in key}
        inputs: list[Any] = [(dtype.name, shape) for dtype, shape in specs]
        for index, items in constants:
            dtype, shape = specs[index]
            inputs[index] = as_tensor(None, numpy.array(items, dtype).reshape(shape))
        outputs = infer_symbolic(self._op, inputs, attrs)
        if not is_known(outputs):
            return None
        schema = self._op.schema
        for dtype, _ in outputs:
            if jax.dtypes.canonicalize_dtype(dtype).name != dtype:
                raise UnimplementedError(
                    f"{schema.name} gives {dtype}, which needs JAX's jax_enable_x64"
                )
        encoded = {name: _encode(schema.attrs[name], value) for name, value in attrs.items()}
        # A symbolic size is a guess. The handler checks it, so the call must run even if only the
        # shape of its result is used.
        has_guess = any(type(n) is not int for _, shape in outputs for n in shape)

        def call(*arrays: Any) -> Any:
            return jax.ffi.ffi_call(
                f"opdock.eager_{schema.name}" if is_eager else f"opdock_{schema.name}",
                _result_types(outputs, arrays),
                has_side_effect=schema.is_stateful or has_guess,
                vmap_method="sequential",
            )(*arrays, **encoded)

        return jax.jit(call, inline=True)


def _frozen(value: Any) -> tuple[Any, str]:
    """A hashable form of an attribute. Its text distinguishes 0.0 from -0.0, and 1 from 1.0."""
    if isinstance(value, numpy.ndarray):
        value = value.tolist()
    value = tuple(value) if isinstance(value, list) else value
    return value, repr(value)


def _constants(values: list[Any]) -> tuple[tuple[int, tuple[int, ...]], ...]:
    """The inputs that could be sizes or axes, with their elements."""
    found = []
    for index, value in enumerate(values):
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
            continue
        if numpy.ndim(value) <= 2 and (array := numpy.asarray(value)).dtype.kind in "iu":
            found.append((index, tuple(array.flat)))
    return tuple(found)


def _result_types(outputs: list[SymbolicSpec], arrays: Any) -> list[Any]:
    """In `shard_map`, each output varies over every axis of the mesh that an input varies over."""
    types = [jax.typeof(x).manual_axis_type for x in arrays]
    if any(each.unreduced for each in types):
        raise UnimplementedError("an op cannot take an unreduced input; sum it with psum first")
    varying = frozenset().union(*(each.varying for each in types))
    if not varying:
        return [jax.ShapeDtypeStruct(shape, dtype) for dtype, shape in outputs]
    placement: dict[str, Any] = {
        "sharding": jax.NamedSharding(jax.sharding.get_abstract_mesh(), jax.P()),
        "manual_axis_type": jax.sharding.ManualAxisType(varying=varying),
    }
    return [jax.ShapeDtypeStruct(shape, dtype, **placement) for dtype, shape in outputs]


def _encode(attr: Attr, value: Any) -> Any:
    """Encodes an attribute in the form that bridge.c reads."""
    if attr.kind == "shape":
        return numpy.array(_bridge.shape_as_integers(value), numpy.int64)
    if attr.kind == "string":
        return {f"{i:09}": item for i, item in enumerate(value)} if attr.is_list else value
    items = value if attr.is_list else [value]
    if attr.kind == "type":
        items = [_DTYPE_CODES[dtype_name(item)] for item in items]
    array = numpy.array(items, numpy.float64 if attr.kind == "float" else numpy.int64)
    return array if attr.is_list else array[0]


def load(path: StrPath, *, skip_refused: bool = False) -> Library[Function]:
    """Makes each op of a plugin a function of JAX arrays, on the CPU and on CUDA.

    It fails, with the reasons, if some cannot be; `skip_refused` leaves those out.
    """
    return _BRIDGE.library(path, skip_refused)


_BRIDGE = _bridge.Bridge("JAX", load, lambda ops: map(Function, ops))
