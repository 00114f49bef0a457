"""A plugin's ops as XLA FFI targets for JAX, each with "opdock_" before its name."""

import contextlib
import ctypes
import functools
from typing import Any

import jax
import numpy

from opdock import _bridge
from opdock._bridge import Library, synchronize
from opdock._errors import Error, UnimplementedError
from opdock._installation import StrPath
from opdock._jax_transforms import with_batching, with_gradient
from opdock._op import Op
from opdock._schema import Arg, Attr, Schema
from opdock._signature_shapes import signature_shapes
from opdock._symbolic import SymbolicSpec, infer_symbolic, is_known
from opdock._tensors import as_tensor, dtype_name

__all__ = ["Function", "Library", "load", "synchronize"]

_MAX_COMPILED = 256

# The flags of od_bridge_xla_handler.
_PLATFORM_FLAGS = {"cpu": 0, "CUDA": 1}
_NODE_STATE = 2
_CAPTURABLE = 4

# XLA's numbers, as in bridge.c.
_DTYPE_CODES = {
    **{"bool": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5},
    **{"uint8": 6, "uint16": 7, "uint32": 8, "uint64": 9},
    **{"float16": 10, "float32": 11, "float64": 12, "bfloat16": 16},
    **{"complex64": 15, "complex128": 18, "int4": 21, "uint4": 22, "float4_e2m1fn": 32},
    **{"float8_e5m2": 19, "float8_e4m3fn": 20, "float8_e8m0fnu": 33},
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


def _register_target(target: str, native: ctypes.c_void_p, more_flags: int) -> None:
    has_node_state = bool(more_flags & _NODE_STATE)
    if has_node_state:
        _register_state_type()
    for platform, flags in _PLATFORM_FLAGS.items():
        handler = jax.ffi.pycapsule(_bridge.fetch("xla_handler", native, flags | more_flags))
        stages = {"instantiate": handler, "execute": handler} if has_node_state else handler
        jax.ffi.register_ffi_target(target, stages, platform=platform)


def _is_staging() -> bool:
    """Whether calls are being recorded into a program, as under `jit`, rather than run at once."""
    return isinstance(jax.lax.iota(numpy.int32, 0), jax.core.Tracer)


def _narrow(x: Any, dtype: Any, name: str) -> Any:
    """Converts a traced integer. One that does not fit fails when the computation runs."""
    source, target = numpy.iinfo(x.dtype), numpy.iinfo(dtype)
    low, high = max(source.min, target.min), min(source.max, target.max)
    if (low, high) == (source.min, source.max):
        return x.astype(dtype)

    # The host gets the verdict, not the number, which a thread without x64 would itself wrap.
    def check(fits: Any, narrowed: Any) -> Any:
        if not numpy.asarray(fits).all():
            raise TypeError(f"{name} does not fit {dtype.name}")
        return narrowed

    fits, narrowed = (low <= x) & (x <= high), x.astype(dtype)
    spec = jax.ShapeDtypeStruct(x.shape, dtype)
    on_host = functools.partial(jax.pure_callback, check, spec, vmap_method="broadcast_all")
    return jax.lax.cond(fits.all(), lambda _, narrowed: narrowed, on_host, fits, narrowed)


def _as_arrays(schema: Schema, groups: list[list[Any]]) -> list[Any]:
    """A value for each input. A number for a scalar input takes the dtype that the op wants."""
    pairs = list(zip(schema.inputs, groups, strict=True))
    known = {
        arg.type_attr: dtype_name(x.dtype)
        for arg, xs in pairs
        for x in xs
        if arg.type_attr and arg.shape != () and hasattr(x, "dtype")
    }

    def convert(arg: Arg, x: Any) -> Any:
        is_number = isinstance(x, int | float) or getattr(x, "weak_type", False)
        if arg.shape != () or not is_number:
            return x if x is None or isinstance(x, jax.Array) else jax.numpy.asarray(x)
        dtype = jax.numpy.dtype(schema._scalar_dtype(arg, x, known))
        if jax.numpy.result_type(x).kind == "f" and dtype.kind in "biu":
            raise TypeError(f"{schema.name}: the input '{arg.name}' must be an integer")
        if dtype.kind not in "iu" or jax.numpy.result_type(x).kind not in "iu":
            return x.astype(dtype) if isinstance(x, jax.Array) else numpy.array(x, dtype)
        if isinstance(x, jax.core.Tracer):
            return _narrow(x, dtype, f"{schema.name}: the input '{arg.name}'")
        return as_tensor(None, numpy.asarray(x).tolist(), dtype.name).numpy()

    arrays = ([convert(arg, x) for x in xs] for arg, xs in pairs)
    return [
        xs if schema._length_attr(arg) else xs[0]
        for arg, xs in zip(schema.inputs, arrays, strict=True)
    ]


def _as_groups(values: Any) -> list[list[Any]]:
    return [value if isinstance(value, list) else [value] for value in values]


class Function:
    """Calls an op, on arrays or on tracers. Its attributes are static."""

    def __init__(self, op: Op, label: str) -> None:
        self._op = op
        self._label = label
        self._name = _bridge.labelled_name(op.schema.name, label)
        self._compiled = functools.lru_cache(_MAX_COMPILED)(self._compile)
        self._gradient = functools.cache(lambda: _BRIDGE.gradient(op.schema))
        native = _bridge.native_op(op.schema.name, label)
        _register_target(f"opdock_{self._name}", native, _NODE_STATE * op.schema.is_stateful)
        if op.schema.is_stateful:
            _register_target(f"opdock.eager_{self._name}", native, 0)
        else:
            _register_target(f"opdock.capturable_{self._name}", native, _CAPTURABLE)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        schema = self._op.schema
        groups, attrs = schema._bind(args, keywords)
        values = _as_arrays(schema, groups)
        arrays = _as_groups(values)
        specs = tuple(None if x is None else (x.dtype, x.shape) for xs in arrays for x in xs)
        dtypes = ([x.dtype for x in xs if x is not None] for xs in arrays)
        attrs = schema._with_dtype_lists(attrs, dtypes)
        key = tuple((name, _frozen(value)) for name, value in attrs.items())
        # An eager call's executable may be evicted, so it cannot be what holds the state.
        is_eager = schema.is_stateful and not _is_staging()
        find = functools.partial(self._compiled, specs, key, is_eager)
        compiled = find(()) or find(_constants(schema, groups))
        if compiled is None:
            raise UnimplementedError(
                f"JAX needs the shapes of {schema.name}'s outputs before it runs, and they do not"
                " follow from the attributes, the inputs' shapes and the constant integer inputs"
            )
        results = compiled(*values)
        return results if len(results) > 1 else next(iter(results), None)

    def _infer(
        self, specs: Any, attrs: dict[str, Any], constants: Any
    ) -> tuple[list[SymbolicSpec], bool]:
        """The outputs, and whether a symbolic size among them is only a guess."""
        schema = self._op.schema
        inputs: list[Any] = [spec and (spec[0].name, spec[1]) for spec in specs]
        for index, items in constants:
            dtype, shape = specs[index]
            inputs[index] = as_tensor(None, numpy.array(items, dtype).reshape(shape))
        outputs = infer_symbolic(self._op, inputs, attrs)
        grouped = _as_groups(schema._group(schema.inputs, specs, attrs))
        shapes = [[spec[1] for spec in group if spec] for group in grouped]
        declared = signature_shapes(schema, shapes, attrs, jax.core.min_dim, jax.core.max_dim)
        has_guess = False
        for (_, shape), sizes in zip(outputs, declared, strict=True):
            for axis, size in enumerate(shape or ()):
                if sizes and sizes[axis] is not None:
                    shape[axis] = sizes[axis]
                else:
                    has_guess |= type(size) is not int
        return outputs, has_guess

    def _compile(self, specs: Any, key: Any, is_eager: bool, constants: Any) -> Any:
        """Returns None if the outputs' shapes cannot be inferred."""
        schema = self._op.schema
        attrs = {name: value for name, (value, _) in key}
        if not is_known(self._infer(specs, attrs, constants)[0]):
            return None
        call = functools.partial(self._call_target, attrs, is_eager, constants)
        if schema.is_batchable and not schema.is_stateful:
            call = with_batching(call, schema)  # type: ignore[assignment]
        if schema.gradient:
            call = with_gradient(call, schema, attrs, self._gradient)  # type: ignore[assignment]
        return jax.jit(call, inline=True)

    def _choose_target(self, specs: Any, attrs: dict[str, Any], is_eager: bool) -> str:
        """XLA may capture a call in a CUDA graph only if its kernel never needs the host."""
        if is_eager:
            return f"opdock.eager_{self._name}"
        if jax.default_backend() == "gpu" and not self._op.schema.is_stateful:
            inputs = tuple(spec and (spec[0].name, None) for spec in specs)
            with contextlib.suppress(Error):
                if self._op._choose_kernel(inputs, attrs | {"_kernel": self._label or None}, 0)[2]:
                    return f"opdock.capturable_{self._name}"
        return f"opdock_{self._name}"

    def _call_target(
        self, attrs: dict[str, Any], is_eager: bool, constants: Any, *values: Any
    ) -> tuple[Any, ...]:
        schema = self._op.schema
        flat = [
            (arg, x) for arg, xs in zip(schema.inputs, _as_groups(values), strict=True) for x in xs
        ]
        given = [(arg, x) for arg, x in flat if x is not None]
        specs = [None if x is None else (x.dtype, x.shape) for _, x in flat]
        outputs, has_guess = self._infer(specs, attrs, constants)
        for dtype, _ in outputs:
            if jax.dtypes.canonicalize_dtype(dtype).name != dtype:
                raise UnimplementedError(
                    f"{schema.name} gives {dtype}, which needs JAX's jax_enable_x64"
                )
        encoded = {name: _encode(schema.attrs[name], value) for name, value in attrs.items()}
        if len(given) < len(flat):
            absent = [index for index, (_, x) in enumerate(flat) if x is None]
            encoded["_absent"] = numpy.array(absent, numpy.int64)
        written = [index for index, (arg, _) in enumerate(given) if arg.is_mutable]
        arrays = [x for _, x in given]
        updates = [(arrays[index].dtype.name, arrays[index].shape) for index in written]
        results = iter(
            jax.ffi.ffi_call(
                self._choose_target(specs, attrs, is_eager),
                _result_types(updates + outputs, arrays),
                # The handler checks a guess, so it must run even if only a result's shape is used.
                has_side_effect=schema.is_stateful or has_guess,
                vmap_method="sequential",
                input_output_aliases={index: result for result, index in enumerate(written)},
            )(*arrays, **encoded)
        )
        updated = [None if x is None else next(results) for arg, x in flat if arg.is_mutable]
        return tuple(
            schema._group(schema._mutable_inputs + schema.outputs, [*updated, *results], attrs)
        )


def _frozen(value: Any) -> tuple[Any, str]:
    """A hashable form of an attribute. Its text distinguishes 0.0 from -0.0, and 1 from 1.0."""
    if isinstance(value, numpy.ndarray):
        value = value.tolist()
    value = tuple(value) if isinstance(value, list) else value
    return value, repr(value)


def _constants(schema: Schema, groups: list[list[Any]]) -> tuple[tuple[int, tuple[int, ...]], ...]:
    """The inputs that could be sizes or axes, with their elements."""
    found = []
    flat = [(arg, x) for arg, xs in zip(schema.inputs, groups, strict=True) for x in xs]
    for index, (arg, value) in enumerate(flat):
        if arg.is_mutable or value is None:
            continue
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


def load(path: StrPath, *, skip_refused: bool = False, label: str = "") -> Library[Function]:
    """Makes each op of a plugin a function of JAX arrays, on the CPU and on CUDA.

    It fails, with the reasons, if some cannot be; `skip_refused` leaves those out.
    With `label`, calls use the kernels that have it.
    """
    return _BRIDGE.library(path, skip_refused, label)


_BRIDGE: _bridge.Bridge[Function] = _bridge.Bridge(
    "JAX", load, lambda ops, label: [Function(op, label) for op in ops]
)
