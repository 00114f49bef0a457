"""An op's schema, and the arranging of a call's arguments and results by it."""

import inspect
import itertools
import keyword
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, NamedTuple, TypeVar

from opdock import _native

Shape = tuple[int | None, ...] | None
Item = TypeVar("Item")


class Spec(NamedTuple):
    """What is known of a tensor. None stands for an unknown size, or an unknown rank."""

    dtype: str
    shape: Shape


class Size(NamedTuple):
    """A size in a signature. Its terms are od_size_terms, in postfix order; `?` has none."""

    text: str
    terms: tuple[tuple[int, int, int], ...]


class Arg(NamedTuple):
    """An input or an output. Its dtype is fixed, or is that of `type_attr`.

    It is a list of tensors if it has `count_attr`, or if `type_attr` is a list.
    """

    name: str
    dtype: str | None
    type_attr: str | None
    count_attr: str | None
    is_mutable: bool = False
    is_optional: bool = False
    shape: tuple[Size | EllipsisType, ...] | None = None  # If the signature gives one.

    @staticmethod
    def _of(fields: tuple[Any, ...]) -> "Arg":
        arg = Arg(*fields)
        shape = fields[-1] and tuple(each if each is ... else Size(*each) for each in fields[-1])
        return arg._replace(shape=shape)


class Attr(NamedTuple):
    """An attribute. `allowed` has dtypes or strings; `minimum` bounds an int or a list's length."""

    name: str
    kind: str  # Of its items, if it is a list.
    is_list: bool
    has_default: bool
    default: Any
    allowed: tuple[str, ...] | None
    minimum: int | None


def python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


@dataclass(frozen=True, eq=False)
class Schema:
    """An op's definition. `signature` is the text that the plugin gave."""

    name: str
    signature: str
    doc: str
    plugin: str
    is_stateful: bool
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    attrs: Mapping[str, Attr]
    gradient: str | None = None
    is_batchable: bool = False
    # The named sizes, each with a formula for it.
    _sizes: tuple[Size, ...] = field(default=(), repr=False)
    # The attributes that the inputs do not decide.
    _free_attrs: tuple[Attr, ...] = field(init=False, repr=False)
    _python_signature: inspect.Signature = field(init=False, repr=False)

    # Python 3.11's cached_property takes a lock, on which a forked child could wait for ever.
    def __post_init__(self) -> None:
        decided = {name for arg in self.inputs for name in (arg.type_attr, arg.count_attr)}
        free = tuple(attr for attr in self.attrs.values() if attr.name not in decided)
        object.__setattr__(self, "_free_attrs", free)
        object.__setattr__(self, "_python_signature", self._make_signature())

    @staticmethod
    def _of(op: _native.Op) -> "Schema":
        name, signature, doc, plugin, is_stateful, inputs, outputs, attrs, *rest = op._describe()
        gradient, is_batchable, sizes = rest
        return Schema(
            name,
            signature,
            doc,
            plugin,
            is_stateful,
            tuple(map(Arg._of, inputs)),
            tuple(map(Arg._of, outputs)),
            {fields[0]: Attr(*fields) for fields in attrs},
            gradient,
            is_batchable,
            tuple(map(Size._make, sizes)),
        )

    def _length_attr(self, arg: Arg) -> str | None:
        """For a list of tensors, the attribute that holds its length or its dtypes."""
        if arg.type_attr and self.attrs[arg.type_attr].is_list:
            return arg.type_attr
        return arg.count_attr

    def _may_be_left_off(self, index: int) -> bool:
        return all(arg.is_optional for arg in self.inputs[index:])

    @property
    def _mutable_inputs(self) -> tuple[Arg, ...]:
        return tuple(arg for arg in self.inputs if arg.is_mutable)

    def _make_signature(self) -> inspect.Signature:
        """The inputs, and then the attributes as keywords. None lets the inputs decide one."""
        Parameter = inspect.Parameter
        parameters = {
            arg.name: Parameter(
                python_name(arg.name),
                Parameter.POSITIONAL_OR_KEYWORD,
                default=None if self._may_be_left_off(index) else Parameter.empty,
            )
            for index, arg in enumerate(self.inputs)
        }
        for attr in self.attrs.values():
            default = attr.default if attr.has_default else Parameter.empty
            default = default if attr in self._free_attrs else None
            parameter = Parameter(python_name(attr.name), Parameter.KEYWORD_ONLY, default=default)
            parameters.setdefault(attr.name, parameter)
        return inspect.Signature(list(parameters.values()))

    @property
    def _help(self) -> str:
        call = f"{self.name}{self._python_signature}"
        definition = f"Defined by the plugin '{self.plugin}' as {self.signature}"
        return "\n\n".join(filter(None, [call, self.doc, definition]))

    def _bind(
        self, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[list[list[Any]], dict[str, Any]]:
        """A call's values for each input, and its attributes with the lengths of lists added."""
        if len(args) > len(self.inputs):
            raise TypeError(f"{self.name} takes {len(self.inputs)} inputs, but got {len(args)}")
        given = {
            name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name: value
            for name, value in keywords.items()
            if value is not None
        }
        values = list(args)
        for arg in self.inputs[len(args) :]:
            values.append(given.pop(arg.name, None))
        for arg, value in zip(self.inputs, values, strict=True):
            if value is None and not arg.is_optional:
                raise TypeError(f"{self.name} needs the input '{arg.name}'")
        groups = [self._items(arg, value) for arg, value in zip(self.inputs, values, strict=True)]
        for arg, items in zip(self.inputs, groups, strict=True):
            if arg.count_attr and given.setdefault(arg.count_attr, len(items)) != len(items):
                raise ValueError(
                    f"{self.name}: '{arg.name}' has {len(items)} tensors,"
                    f" but {arg.count_attr} is {given[arg.count_attr]}"
                )
        return groups, given

    def _items(self, arg: Arg, value: Any) -> list[Any]:
        if not self._length_attr(arg):
            return [value]
        if not isinstance(value, list | tuple) or isinstance(value, Spec):
            raise TypeError(f"{self.name}: '{arg.name}' must be a list of tensors")
        return list(value)

    def _scalar_dtype(self, arg: Arg, value: Any, known: Mapping[str, str]) -> str:
        """The dtype of a Python number for this input. `known` has those of type attributes."""
        if arg.dtype or arg.type_attr in known:
            return arg.dtype or known[str(arg.type_attr)]
        attr = self.attrs[str(arg.type_attr)]
        if attr.has_default and not attr.is_list:
            return str(attr.default)
        usual = (
            "bool"
            if isinstance(value, bool)
            else "float32"
            if isinstance(value, float)
            else "int32"
        )
        return usual if not attr.allowed or usual in attr.allowed else attr.allowed[0]

    def _with_dtype_lists(
        self, attrs: Mapping[str, Any], dtypes: Iterable[Iterable[Any]]
    ) -> dict[str, Any]:
        """Adds the attributes that list the dtypes of inputs, given those of each input."""
        lists = {
            arg.type_attr: tuple(each)
            for arg, each in zip(self.inputs, dtypes, strict=True)
            if arg.type_attr and self.attrs[arg.type_attr].is_list
        }
        return {**lists, **attrs}

    def _tensor_count(self, arg: Arg, attrs: Mapping[str, Any]) -> int:
        name = self._length_attr(arg)
        if not name:
            return 1
        value = attrs.get(name, self.attrs[name].default)
        return int(value) if arg.count_attr else len(value)

    def _group(
        self, args: Sequence[Arg], flat: Iterable[Item], attrs: Mapping[str, Any]
    ) -> list[Item | list[Item]]:
        """One value or one list for each of `args`."""
        rest = iter(flat)
        grouped: list[Item | list[Item]] = []
        for arg in args:
            if self._length_attr(arg):
                grouped.append(list(itertools.islice(rest, self._tensor_count(arg, attrs))))
            else:
                grouped.append(next(rest))
        return grouped

    def _pack_results(self, flat: Iterable[Any], attrs: Mapping[str, Any]) -> Any:
        """None, the one output, or a tuple of them."""
        grouped = self._group(self.outputs, flat, attrs)
        return tuple(grouped) if len(grouped) > 1 else next(iter(grouped), None)

    def _unpack_results(self, results: Any) -> list[Any]:
        """The inverse of `_pack_results`."""
        count = len(self.outputs)
        if count < 2:
            results = [results] * count
        elif not isinstance(results, list | tuple) or len(results) != count:
            raise TypeError(f"the result must be a tuple of {count} outputs")
        pairs = zip(self.outputs, results, strict=True)
        return [item for arg, value in pairs for item in self._items(arg, value)]
