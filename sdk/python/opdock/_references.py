"""Serves references that are written in Python to the conformance runner.

It needs only NumPy, because the runner also starts it as a script, for `--reference`.

A message is a line of JSON, and then the bytes of the tensors that it lists. `{"ops": [...]}` names
the plugin's ops, `{"has": op}` asks for one, and any other is a call. A reply may have `"error"`.
"""

import inspect
import json
import keyword
import os
import re
import runpy
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

try:
    import numpy as np
except ImportError:
    if __name__ != "__main__":
        raise
    sys.exit(f"opdock: NOT_FOUND: {sys.executable} has no NumPy; --python names another Python")

Function = Callable[..., Any]
Message = dict[str, Any]


def _attr_value(sent: Any) -> Any:
    if isinstance(sent, list):
        return [_attr_value(item) for item in sent]
    return float.fromhex(sent["float"]) if isinstance(sent, dict) else sent


def _keywords(function: Function, attrs: Message) -> dict[str, Any]:
    """The attributes that `function` names; all of them, if it takes any keyword."""
    named = {
        name + "_" * keyword.iskeyword(name): _attr_value(sent) for name, sent in attrs.items()
    }
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # A built-in function.
        return {}
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if isinstance(function, np.ufunc):
        return {}
    return {name: value for name, value in named.items() if takes_all or name in parameters}


def _read_tensor(link: BinaryIO, described: Message) -> Any:
    if described["shape"] is None:
        return None
    dtype = np.dtype(described["dtype"])
    array = np.frombuffer(link.read(int(np.prod(described["shape"])) * dtype.itemsize), dtype)
    return (array.view(np.uint8) != 0 if dtype == np.bool_ else array).reshape(described["shape"])


def _flatten(arguments: list[Message], values: list[Any]) -> list[Any]:
    arrays = []
    for argument, value in zip(arguments, values, strict=True):
        items = list(value) if argument["is_list"] else [value]
        for described, item in zip(argument["tensors"], items, strict=True):
            if item is None and not argument["is_mutable"]:
                raise TypeError(f"it gave None for {argument['name']}")
            if hasattr(item, "detach"):
                item = item.detach().cpu()
                item = item.double() if item.is_floating_point() else item
            arrays.append(item if item is None else np.asarray(item).astype(described["dtype"]))
    return arrays


def _run(function: Function, call: Message, inputs: list[Any], wrap: Function) -> list[Any]:
    """Gives the outputs and then the mutable inputs, as the runner numbers a call's results."""
    given = []
    for argument, arrays in zip(call["inputs"], inputs, strict=True):
        items = [None if array is None else wrap(array.copy()) for array in arrays]
        given.append(items if argument["is_list"] else items[0])
    with np.errstate(all="ignore"):
        result = function(*given, **_keywords(function, call["attrs"]))
    outputs = call["outputs"]
    mutable = [(arg, x) for arg, x in zip(call["inputs"], given, strict=True) if arg["is_mutable"]]
    is_one_list = len(outputs) == 1 and outputs[0]["is_list"] and not mutable
    is_several = isinstance(result, tuple | list) and not is_one_list
    values = list(result) if is_several else [] if result is None else [result]
    updated = [value for _, value in mutable]
    if mutable and len(values) == len(mutable) + len(outputs):
        updated, values = values[: len(mutable)], values[len(mutable) :]
    if len(values) != len(outputs):
        raise TypeError(f"it gave {len(values)} results, but the op has {len(outputs)} outputs")
    return _flatten(outputs + [arg for arg, _ in mutable], values + updated)


class Server:
    """`functions` are by op. `others` serve an op if they have its name, in any case or spacing."""

    def __init__(self, functions: Mapping[str, Function], others: Mapping[str, Any]) -> None:
        self._functions, self._others = functions, others
        self._takes_tensors: set[str] = set()
        self._lock = threading.Lock()

    def _find(self, op: str) -> Function | None:
        short = op.rpartition(".")[2]
        snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", short).lower()
        found = [self._functions.get(op), self._functions.get(short)]
        found += [self._others.get(name) for name in (short, snake, short.lower())]
        return next((each for each in found if callable(each)), None)

    def _introduce(self, ops: list[str]) -> Message:
        known = {name for op in ops for name in (op, op.rpartition(".")[2])}
        listed = ", ".join(sorted(set(ops)))
        for name in self._functions.keys() - known:
            return {"error": f"there is a reference for '{name}', but the plugin has only {listed}"}
        if not any(self._find(op) for op in ops):
            return {"error": f"no function has the name of one of the plugin's ops: {listed}"}
        return {}

    def _call(self, call: Message, inputs: list[Any]) -> list[Any]:
        """A function that fails on NumPy's arrays may be one for PyTorch's tensors."""
        function, torch = self._find(call["op"]), sys.modules.get("torch")
        assert function
        if torch and call["op"] in self._takes_tensors:
            return _run(function, call, inputs, torch.from_numpy)
        try:
            return _run(function, call, inputs, np.asarray)
        except (TypeError, AttributeError):
            if not torch:
                raise
        results = _run(function, call, inputs, torch.from_numpy)
        self._takes_tensors.add(call["op"])
        return results

    def _answer(self, message: Message, link: BinaryIO) -> tuple[Message, list[Any]]:
        if "ops" in message:
            return self._introduce(message["ops"]), []
        if "has" in message:
            return {"has": self._find(message["has"]) is not None}, []
        inputs = [[_read_tensor(link, x) for x in arg["tensors"]] for arg in message["inputs"]]
        try:
            with self._lock:
                results = self._call(message, inputs)
        except BaseException as error:  # pytest's own failures are not Exceptions.
            place = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in place if frame.filename != __file__]
            where = f", at {Path(own[0].filename).name}:{own[0].lineno}" if own else ""
            text = f"{type(error).__name__}: {error}".replace("\n", " ")
            return {"error": text[:250].encode(errors="replace").decode() + where}, []
        return {"shapes": [None if x is None else x.shape for x in results]}, results

    def _talk(self, connection: socket.socket) -> None:
        try:
            with connection, connection.makefile("rwb") as link:
                while line := link.readline():
                    reply, arrays = self._answer(json.loads(line), link)  # type: ignore[arg-type]
                    link.write(json.dumps(reply).encode() + b"\n")
                    link.writelines(x.tobytes() for x in arrays if x is not None)
                    link.flush()
        except (OSError, ValueError):
            pass  # The child has crashed or been stopped, which the runner reports.

    def serve(self, listener: socket.socket) -> None:
        """Returns when the listener is shut down. Other users can connect, and are turned away."""
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("3i", credentials)[1] == os.geteuid():
                threading.Thread(target=self._talk, args=[connection], daemon=True).start()
            else:
                connection.close()


def _load(path: str) -> dict[str, Any]:
    if not os.path.isfile(path):
        sys.exit(f"opdock: NOT_FOUND: there is no file {path}")
    sys.path.insert(0, str(Path(path).resolve().parent))
    return runpy.run_path(path, run_name=Path(path).stem)


def main() -> None:
    """The arguments are the listening socket's descriptor, and each FILE.py or OP=FILE.py:NAME."""
    functions: dict[str, Function] = {}
    others: dict[str, Any] = {}
    for word in sys.argv[2:]:
        if not os.path.exists(word) and (match := re.fullmatch(r"([\w.]+)=(.+):(\w+)", word)):
            op, path, name = match.groups()
            functions[op] = _load(path).get(name) or sys.exit(
                f"opdock: NOT_FOUND: {path} has no {name}"
            )
        else:
            others.update(_load(word))
    Server(functions, others).serve(socket.socket(fileno=int(sys.argv[1])))


if __name__ == "__main__":
    main()
