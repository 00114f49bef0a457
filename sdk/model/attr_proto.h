// TensorFlow's AttrValue.
#ifndef SDK_MODEL_ATTR_PROTO_H_
#define SDK_MODEL_ATTR_PROTO_H_

#include "sdk/model/tensor_proto.h"

// Decodes the map of attributes that is `field` of a checked message. Strings point into the
// message. An attribute that opdock cannot hold is left out, and is missed only if its node is
// needed.
OD_MUST_USE od_status decode_attrs(proto_decoder *decoder, od_string message, uint32_t field,
                                   od_attr **out_attrs, int64_t *out_count);

// Decodes one AttrValue into `attr`, whose kind starts as zero and stays so if opdock cannot hold
// it.
OD_MUST_USE od_status decode_attr_value(proto_decoder *decoder, od_string message, od_attr *attr);

#endif  // SDK_MODEL_ATTR_PROTO_H_
