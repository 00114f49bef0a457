// Kernels that need their tensors aligned.
#ifndef CORE_DISPATCH_ALIGNMENT_H_
#define CORE_DISPATCH_ALIGNMENT_H_

#include "core/dispatch/kernel.h"

// Whether a tensor meets the kernel's alignment. Only those in the kernel's own memory need to.
bool is_aligned_for(const kernel *self, const od_tensor *tensor);

// The kernel that should take these inputs: `self`, or the next one on its device if an input is
// not aligned. If there is none it gives `self`, and the general routine copies the inputs.
OD_MUST_USE od_status kernel_for_alignment(const kernel *self, const od_tensor *const *inputs,
                                           const kernel **out_kernel);

#endif  // CORE_DISPATCH_ALIGNMENT_H_
