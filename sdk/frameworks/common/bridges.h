// The functions through which the Python package registers a context's ops with a framework. A
// framework cannot unregister an op, so what these functions create lasts as long as the process,
// and the context must too. Call them from one thread at a time. The ops may then run on any
// thread.
#ifndef SDK_FRAMEWORKS_COMMON_BRIDGES_H_
#define SDK_FRAMEWORKS_COMMON_BRIDGES_H_

#include "opdock/context.h"

typedef struct od_bridge_op od_bridge_op;

// Its calls ask for the kernels that have `label`, and use at most `threads` threads unless that is
// zero.
OD_EXPORT OD_MUST_USE od_status od_bridge_op_create(od_context *context, const char *name,
                                                    const char *label, int64_t threads,
                                                    od_bridge_op **out_op);

// Waits for the CUDA work of all bridges, and reports the first error that a kernel deferred.
OD_EXPORT OD_MUST_USE od_status od_bridge_synchronize(void);

// `library` names a shared library that is already loaded, and through which dlsym finds the
// framework's C API.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_open(const char *library);
OD_EXPORT OD_MUST_USE od_status od_bridge_tensorflow_open(const char *library);

// PyTorch's number for a dtype.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_dtype(const char *name, int32_t *out_code);

// Registers a kernel for the PyTorch operator `name`, in the namespace `space`. The
// operator's arguments are the op's inputs, followed by the attributes that cannot be inferred from
// the inputs, in the schema's order.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_implement(od_bridge_op *op, const char *space,
                                                          const char *name,
                                                          const char *dispatch_key,
                                                          void **out_registration);

// Unregisters a kernel that od_bridge_torch_implement registered.
OD_EXPORT OD_MUST_USE od_status od_bridge_torch_withdraw(void *registration);

// Queues an op and its kernel. Each list is in TensorFlow's own syntax, and ends with a null.
OD_EXPORT OD_MUST_USE od_status od_bridge_tensorflow_queue(od_bridge_op *op, const char *name,
                                                           const char *const *inputs,
                                                           const char *const *outputs,
                                                           const char *const *attrs);

// Registers the queued ops. TensorFlow notices only the ops that are registered while it loads a
// library, so the constructor of the trigger library calls this.
OD_EXPORT void od_bridge_tensorflow_register_queued(void);

enum {
  OD_BRIDGE_XLA_CUDA = 1,  // The buffers are on a CUDA device, rather than the CPU.
  // Each custom call of each executable has its own kernels. The handler then serves XLA's
  // instantiate stage too.
  OD_BRIDGE_XLA_NODE_STATE = 2,
  OD_BRIDGE_XLA_CAPTURABLE = 4  // XLA may capture its calls in a CUDA graph.
};

// Creates an XLA FFI handler that runs the op.
OD_EXPORT OD_MUST_USE od_status od_bridge_xla_handler(od_bridge_op *op, int flags,
                                                      void **out_handler);

// The XLA_FFI_TypeId and XLA_FFI_TypeInfo of a node's state on the platform that `flags` name. They
// must be registered before a handler that has OD_BRIDGE_XLA_NODE_STATE.
OD_EXPORT OD_MUST_USE od_status od_bridge_xla_state_type(int flags, void **out_type_id,
                                                         const void **out_type_info);

// Returns the domain "opdock" that RegisterCustomOps added to a session's options. Call it on the
// thread on which ONNX Runtime has just loaded this library.
OD_EXPORT OD_MUST_USE od_status od_bridge_onnxruntime_take_domain(void **out_domain);

// Releases the domain. Call it, on any thread, once the session's options are destroyed.
OD_EXPORT OD_MUST_USE od_status od_bridge_onnxruntime_release_domain(void *domain);

// Creates the OrtCustomOps that stand for an op. Their results are the updated mut inputs, and then
// the outputs.
OD_EXPORT OD_MUST_USE od_status od_bridge_onnxruntime_overloads(od_bridge_op *op,
                                                                void **out_overloads);
OD_EXPORT OD_MUST_USE od_status od_bridge_onnxruntime_add(void *domain, const void *all);

#endif  // SDK_FRAMEWORKS_COMMON_BRIDGES_H_
