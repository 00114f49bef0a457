// Reading a host's od_op_call, for running by name, preparing and inferring.
#ifndef CORE_DISPATCH_OP_CALL_H_
#define CORE_DISPATCH_OP_CALL_H_

#include "core/dispatch/dispatcher.h"

enum { KNOWN_CALL_FLAGS = OD_NO_FALLBACK };

// Copies a host's call, and checks its flags.
OD_MUST_USE od_status op_call_read(const od_op_call *given, od_op_call *out_call);

OD_MUST_USE od_status op_call_check_input_count(int64_t input_count);

// Replaces what a host's spec borrows by what `memory` holds. A constant is retained, and the spec
// gets a form of it that a shape function can read.
OD_MUST_USE od_status op_call_own_spec(arena *memory, od_tensor_spec *spec);

// Finds the op, binds it and infers its shapes, all in `memory`. What `inputs` point to must
// outlive the node. The error names the op.
OD_MUST_USE od_status op_call_bind(dispatcher *source, arena *memory, const od_op_call *call,
                                   const od_tensor_spec *inputs, int64_t input_count,
                                   bound_node *out_node);

#endif  // CORE_DISPATCH_OP_CALL_H_
