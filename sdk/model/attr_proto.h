// TensorFlow's AttrValue.
#ifndef SDK_MODEL_ATTR_PROTO_H_
#define SDK_MODEL_ATTR_PROTO_H_

#include "sdk/model/tensor_proto.h"

// Decodes the map of attributes in `field` of a message that has passed od_wire_check. Strings
// point into the message. An attribute that opdock cannot represent is left out, which causes an
// error only if its node is needed.
OD_MUST_USE od_status decode_attrs(proto_decoder *decoder, od_string message, uint32_t field,
                                   od_attr **out_attrs, int64_t *out_count);

// Decodes one AttrValue into `attr`. The kind must be zero on entry, and stays zero if opdock
// cannot represent the value.
OD_MUST_USE od_status decode_attr_value(proto_decoder *decoder, od_string message, od_attr *attr);

#endif  // SDK_MODEL_ATTR_PROTO_H_
