"""Status codes as exceptions, and back."""

import threading
from typing import ClassVar


class Error(Exception):
    """An error from opdock or a plugin. `code` is the name of its status code."""

    code: ClassVar[str] = "UNKNOWN"


class CancelledError(Error):
    code = "CANCELLED"


class UnknownError(Error):
    code = "UNKNOWN"


class InvalidArgumentError(Error, ValueError):
    code = "INVALID_ARGUMENT"


class DeadlineExceededError(Error, TimeoutError):
    code = "DEADLINE_EXCEEDED"


class NotFoundError(Error, LookupError):
    code = "NOT_FOUND"


class AlreadyExistsError(Error):
    code = "ALREADY_EXISTS"


class PermissionDeniedError(Error):
    code = "PERMISSION_DENIED"


class ResourceExhaustedError(Error):
    code = "RESOURCE_EXHAUSTED"


class FailedPreconditionError(Error):
    code = "FAILED_PRECONDITION"


class AbortedError(Error):
    code = "ABORTED"


class OutOfRangeError(Error, IndexError):
    code = "OUT_OF_RANGE"


class UnimplementedError(Error, NotImplementedError):
    code = "UNIMPLEMENTED"


class InternalError(Error):
    code = "INTERNAL"


class UnavailableError(Error):
    code = "UNAVAILABLE"


class DataLossError(Error):
    code = "DATA_LOSS"


class UnauthenticatedError(Error):
    code = "UNAUTHENTICATED"


# In the order of their numbers, from 1.
_CLASSES = tuple(Error.__subclasses__())

_FROM_BUILTIN: dict[type[BaseException], type[Error]] = {
    FileNotFoundError: NotFoundError,
    IndexError: OutOfRangeError,
    KeyError: NotFoundError,
    KeyboardInterrupt: CancelledError,
    MemoryError: ResourceExhaustedError,
    NotImplementedError: UnimplementedError,
    PermissionError: PermissionDeniedError,
    TimeoutError: DeadlineExceededError,
    TypeError: InvalidArgumentError,
    ValueError: InvalidArgumentError,
}

# The exception that last became a status on this thread, with its message.
_latest = threading.local()


def _class_of(exception: BaseException) -> type[Error]:
    for base in type(exception).__mro__:
        if base in _CLASSES:
            return base
        if base in _FROM_BUILTIN:
            return _FROM_BUILTIN[base]
    return UnknownError


def describe_exception(exception: BaseException) -> tuple[int, bytes]:
    """The code and the message of the status that a Python callback's exception becomes."""
    text = str(exception)
    if not isinstance(exception, Error):
        text = f"{type(exception).__name__}: {text}"
    message = text.replace("\0", " ").encode(errors="backslashreplace")
    _latest.cause = (exception, message)
    return _CLASSES.index(_class_of(exception)) + 1, message


def raise_status(code: int, message: bytes) -> None:
    """Raises a status, chained to the exception that caused it. Ctrl-C is raised unchanged."""
    cause, known = vars(_latest).pop("cause", (None, b""))
    if not message.endswith(known):
        cause = None
    kind = _CLASSES[code - 1] if 0 < code <= len(_CLASSES) else UnknownError
    if cause is None:
        raise kind(message.decode(errors="backslashreplace"))
    if not isinstance(cause, Exception):
        raise cause
    raise kind(message.decode(errors="backslashreplace")) from cause


def error_from_text(text: str) -> Error:
    """Reads "CODE: message", as the command prints it."""
    code, _, message = text.partition(": ")
    return next((kind(message) for kind in _CLASSES if kind.code == code), UnknownError(text))
