"""The installed header of field numbers, against the descriptors of TensorFlow and ONNX."""

import re

import onnx  # noqa: F401
import tensorflow.core.protobuf.tensor_bundle_pb2  # noqa: F401
from google.protobuf import descriptor_pool

import opdock


def test_each_number_is_that_of_the_field_that_it_names():
    text = (opdock.prefix() / "include/opdock/sdk/proto_fields.h").read_text()
    checked = 0
    for message, body in re.findall(r"^// ([\w.]+).*\nenum \{([^}]*)\}", text, re.M):
        fields = descriptor_pool.Default().FindMessageTypeByName(message).fields_by_number
        for name, number in re.findall(r"(\w+) = (\d+)", body):
            assert name.endswith("_" + fields[int(number)].name.upper()), name
            checked += 1
    assert checked == text.count("=") > 100
