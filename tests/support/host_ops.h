// Ops and kernels that a test registers itself, from closures.
#ifndef TESTS_SUPPORT_HOST_OPS_H_
#define TESTS_SUPPORT_HOST_OPS_H_

#include <functional>

#include "opdock/plugin.h"
#include "tests/support/support.h"

namespace odtest {

using ShapeFn = std::function<od_status(od_node *)>;
using ComputeFn = std::function<od_status(od_compute *)>;
// Sets the kernel's compute function.
using CreateFn = std::function<od_status(od_node *, ComputeFn *)>;

od_status AddOp(const Context &context, const char *name, const char *signature,
                const ShapeFn &shape = {}, uint32_t flags = 0);

// `def` gives everything but the callbacks. Its device defaults to the CPU.
od_status AddKernelFactory(const Context &context, const char *op, const CreateFn &create,
                           od_kernel_def def = {});
od_status AddKernel(const Context &context, const char *op, const ComputeFn &compute,
                    od_kernel_def def = {});

od_status LikeFirstInput(od_node *node);

// A context with no plugins and these float32 ops, all with concurrent, in-place kernels:
// Plus(x, y), and Scale(x; by = 2). SizeOf(x) gives an int32 count, and Ones(count) a vector.
Context MakeArithmeticContext(od_context_options options = {});

}  // namespace odtest

#endif  // TESTS_SUPPORT_HOST_OPS_H_
