"""Eager ops."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Self

from opdock import _native
from opdock._errors import InvalidArgumentError, NotFoundError
from opdock._native import Tensor
from opdock._schema import Arg, Schema, Spec, python_name
from opdock._tensors import as_input, as_mutable, as_tensor, dtype_name, is_literal, require_apart

# Given an op's name, says how to make that op again in another process.
Reducer = Callable[[str], tuple[Any, ...]]


class Op(_native.Op):
    """An op of one context. Call it with its inputs, and with its attributes as keywords."""

    schema: Schema
    _context: _native.Context
    _reducer: Reducer

    def __new__(cls, context: _native.Context, name: str, reducer: Reducer) -> Self:
        self = super().__new__(cls, context, name)
        self.schema = schema = Schema._of(self)
        self._context = context
        self._reducer = reducer
        # A usual call passes its keywords on as they are, but `lambda_` stands for `lambda`.
        if any(python_name(attr) != attr for attr in schema.attrs):
            self._always_call_in_general()
        vars(self).update(
            __name__=name, __doc__=schema._help, __signature__=schema._python_signature
        )
        return self

    def __repr__(self) -> str:
        return f"<opdock.Op {self.schema.name}{self.schema.signature}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reducer(self.schema.name)

    def infer(self, *inputs: Any, **attrs: Any) -> Any:
        """The `Spec` of each output, with nothing computed. An input may be a `Spec` too."""
        flat, attrs = self._arrange(inputs, attrs, None)
        return self.schema._pack_results(map(Spec._make, self._infer(flat, attrs)), attrs)

    def _call_in_general(self, args: tuple[Any, ...], keywords: dict[str, Any] | None) -> Any:
        after_writes: list[Callable[[], None]] = []
        flat, attrs = self._arrange(args, keywords or {}, after_writes)
        results = self._run(flat, attrs)
        for finish in after_writes:
            finish()
        return self.schema._pack_results(results, attrs)

    def _arrange(
        self,
        args: tuple[Any, ...],
        keywords: dict[str, Any],
        after_writes: list[Callable[[], None]] | None,
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Converts the arguments. Literals go last, since they take the other inputs' dtypes.

        `after_writes` receives what must follow the call. It is None if nothing will be run.
        """
        schema = self.schema
        groups, attrs = schema._bind(args, keywords)
        places = [
            (arg, group, index)
            for arg, group in zip(schema.inputs, groups, strict=True)
            for index in range(len(group))
            if group[index] is not None or not arg.is_optional
        ]
        written = [group[index] for arg, group, index in places if arg.is_mutable]
        dtypes = dict(attrs)
        places.sort(key=lambda at: not isinstance(at[1][at[2]], Spec) and is_literal(at[1][at[2]]))
        for arg, group, index in places:
            try:
                if arg.is_mutable and after_writes is not None:
                    group[index], finish = as_mutable(self._context, group[index])
                    after_writes += [finish] if finish else []
                else:
                    group[index] = self._convert(arg, group[index], dtypes)
            except (TypeError, InvalidArgumentError) as error:
                kind = TypeError if isinstance(error, TypeError) else InvalidArgumentError
                raise kind(f"{schema.name}: input '{arg.name}': {error}") from None
            if arg.is_mutable and after_writes is None:
                group[index] = Spec(group[index].dtype, group[index].shape)
            if arg.type_attr:
                dtypes.setdefault(arg.type_attr, group[index].dtype)
        if after_writes:
            require_apart(written)
        attrs = schema._with_dtype_lists(
            attrs, ([each.dtype for each in group if each is not None] for group in groups)
        )
        return tuple(each for group in groups for each in group), attrs

    def _convert(self, arg: Arg, value: Any, dtypes: dict[str, Any]) -> Tensor | Spec:
        if isinstance(value, Tensor | Spec):
            return value
        attr = self.schema.attrs.get(arg.type_attr or "")
        dtype = arg.dtype
        if attr and not attr.is_list and is_literal(value):
            if attr.name in dtypes:
                dtype = dtype_name(dtypes[attr.name])
            elif attr.has_default:
                with contextlib.suppress(TypeError):
                    return as_tensor(None, value, attr.default)
        return as_input(self._context, value, dtype, self.schema.is_stateful)


class Ops:
    """A context's ops, as attributes. A plugin is loaded when one of its ops is first asked for."""

    def __init__(self, context: _native.Context, reducer: Reducer) -> None:
        self.__context = context
        self.__reducer = reducer

    def __getitem__(self, name: str) -> Op:
        op: Op | None = vars(self).get(name)
        if op is None:
            op = vars(self)[name] = Op(self.__context, name, self.__reducer)
        return op

    def __getattr__(self, name: str) -> Op:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except NotFoundError as error:
            raise _MissingOpError(*error.args) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self.__context.op_names())

    def __dir__(self) -> list[str]:
        return list(self)

    def _forget(self) -> None:
        for name in [name for name, value in vars(self).items() if isinstance(value, Op)]:
            vars(self).pop(name, None)


class _MissingOpError(NotFoundError, AttributeError):
    """Lets `hasattr` ask for an op."""
