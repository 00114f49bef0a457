// Takes a constant out of memory once runs use only a copy of it: packed, folded or on a device.
//
// It cannot just be freed, since the model's next session, a reload or a declined fusion may read
// it. So its pages go to a private file that is mapped in their place, as swapping would do. The
// elements and their address stay the same, and a reader brings them back.
#ifndef CORE_TENSOR_PAGE_OUT_H_
#define CORE_TENSOR_PAGE_OUT_H_

#include "core/tensor/tensor.h"

// A hint. It does nothing for small tensors or models, for lent memory, or without room on a disk.
void tensor_page_out(const od_tensor *constant);

// For a large host tensor that is being freed. Returns how many of its bytes were paged out.
uint64_t undo_page_out(core_tensor *tensor);

#endif  // CORE_TENSOR_PAGE_OUT_H_
