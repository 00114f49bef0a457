// What a kernel can ask of the core while it computes. These are entries of the host table, and are
// documented at their wrappers in opdock/plugin.h.
#ifndef CORE_DISPATCH_CALL_SERVICES_H_
#define CORE_DISPATCH_CALL_SERVICES_H_

#include "opdock/abi.h"

od_shape host_compute_output_shape(od_compute *visible, int64_t index);
od_status host_compute_allocate_output(od_compute *visible, int64_t index, od_shape shape);
od_status host_compute_set_output(od_compute *visible, int64_t index, const od_tensor *tensor);
od_status host_compute_view_output(od_compute *visible, int64_t index, const od_tensor *source,
                                   int64_t first, od_shape shape);
od_tensor *host_compute_take_input(od_compute *visible, int64_t index);
od_status host_compute_scratch(od_compute *visible, uint64_t bytes, void **out_memory);
od_status host_compute_workspace(od_compute *visible, uint64_t bytes, od_span *out_span);
int64_t host_compute_thread_count(od_compute *visible);
od_status host_compute_parallel_for(od_compute *visible, int64_t count, int64_t grain,
                                    uint64_t scratch_bytes, od_task_fn task, void *user_data);
od_status host_compute_check_cancelled(od_compute *visible);
od_status host_compute_borrow(od_compute *visible, const od_borrowed *borrowed,
                              od_tensor **out_tensor);
od_status host_compute_wrap_object(od_compute *visible, od_dtype dtype, const od_object_type *type,
                                   void *object, od_tensor **out_tensor);

#endif  // CORE_DISPATCH_CALL_SERVICES_H_
