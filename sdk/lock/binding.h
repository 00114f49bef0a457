// Turns a recorded call back into attributes and tensors.
#ifndef SDK_LOCK_BINDING_H_
#define SDK_LOCK_BINDING_H_

#include "opdock/inspect.h"
#include "sdk/lock/calls_file.h"

// Both live in `memory`. `out_specs` has the values that were recorded.
OD_MUST_USE od_status recorded_call_bind(arena *memory, od_context *context,
                                         const recorded_call *call, od_op_call *out_call,
                                         od_tensor_spec **out_specs);

// For an input that has values, and a tensor of its dtype and shape.
void recorded_values_copy(const recorded_input *input, od_tensor *tensor);

#endif  // SDK_LOCK_BINDING_H_
