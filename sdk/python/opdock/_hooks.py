"""What the extension module calls, by name."""

from typing import NoReturn

from opdock._errors import describe_exception as describe_exception
from opdock._errors import raise_status as raise_status
from opdock._tensors import copied_tensor as copied_tensor
from opdock._tensors import describe_tensor as describe_tensor
from opdock._tensors import dtype_name as dtype_name
from opdock._tensors import reduce_tensor as reduce_tensor
from opdock._tensors import to_array as to_array
from opdock._tensors import to_list as to_list
from opdock._tensors import to_numpy as to_numpy


def raise_for_attr(op: str, attr: str, cause: BaseException) -> NoReturn:
    if isinstance(cause, TypeError | OverflowError | ValueError):
        kind = TypeError if isinstance(cause, TypeError) else ValueError
        raise kind(f"{op}: attribute '{attr}': {cause}") from None
    raise cause
