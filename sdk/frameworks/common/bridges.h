// What the Python package calls to put a context's ops into a framework. A framework cannot forget
// an op, so what these make lasts as long as the process, and so must the context. They are called
// by one thread at a time; the ops may then run on any.
#ifndef SDK_FRAMEWORKS_COMMON_BRIDGES_H_
#define SDK_FRAMEWORKS_COMMON_BRIDGES_H_

#include "opdock/context.h"

typedef struct od_bridge_op od_bridge_op;

OD_EXPORT OD_MUST_USE od_status od_bridge_op_create(od_context *context, const char *name,
                                                    od_bridge_op **out_op);

// Waits for the CUDA work of all bridges, and reports the first error that a kernel deferred.
OD_EXPORT OD_MUST_USE od_status od_bridge_synchronize(void);

// `library` is a loaded one through which the framework's C interface can be found.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_open(const char *library);
OD_EXPORT OD_MUST_USE od_status od_bridge_tensorflow_open(const char *library);

// PyTorch's number for a dtype.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_dtype(const char *name, int32_t *out_code);

// Gives a kernel to the operator of the op's name in `space`. Its arguments are the inputs, and
// then the attributes that those do not decide, in the schema's order.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_implement(od_bridge_op *op, const char *space,
                                                          const char *dispatch_key,
                                                          void **out_registration);

// Takes that kernel away again.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_withdraw(void *registration);

// Queues an op and its kernel. Each list is in TensorFlow's own syntax, and ends with a null.
OD_EXPORT OD_MUST_USE od_status od_bridge_tensorflow_queue(od_bridge_op *op, const char *name,
                                                           const char *const *inputs,
                                                           const char *const *outputs,
                                                           const char *const *attrs);

// Registers what is queued. TensorFlow notices only ops that are registered while it loads a
// library, so the constructor of one calls this.
OD_EXPORT void od_bridge_tensorflow_register_queued(void);

enum {
  OD_BRIDGE_XLA_CUDA = 1,  // The buffers are on a CUDA device, rather than the CPU.
  // Each custom call of each executable has its own kernels. The handler then serves XLA's
  // instantiate stage too.
  OD_BRIDGE_XLA_NODE_STATE = 2
};

// An XLA FFI handler.
OD_EXPORT OD_MUST_USE od_status od_bridge_xla_handler(od_bridge_op *op, int flags,
                                                      void **out_handler);

// The XLA_FFI_TypeId and XLA_FFI_TypeInfo of a node's state on the platform that `flags` name. They
// must be registered before a handler that has OD_BRIDGE_XLA_NODE_STATE.
OD_EXPORT OD_MUST_USE od_status od_bridge_xla_state_type(int flags, void **out_type_id,
                                                         const void **out_type_info);

// After ONNX Runtime has loaded this library on this thread, the domain "opdock" that it added to
// the session's options.
OD_EXPORT OD_MUST_USE od_status od_bridge_onnxruntime_take_domain(void **out_domain);

// Call it once those options are gone. Any thread may do so.
OD_EXPORT OD_MUST_USE od_status od_bridge_onnxruntime_release_domain(void *domain);

// One overload of an op. Each list names the dtypes of parameters, with "" for any, and ends with
// a null. The last parameter may take any number of tensors.
OD_EXPORT OD_MUST_USE od_status
od_bridge_onnxruntime_op(od_bridge_op *op, const char *const *inputs, int inputs_end_in_list,
                         const char *const *outputs, int outputs_end_in_list, void **out_custom_op);
OD_EXPORT OD_MUST_USE od_status od_bridge_onnxruntime_add(void *domain, const void *op);

#endif  // SDK_FRAMEWORKS_COMMON_BRIDGES_H_
