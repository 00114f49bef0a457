// Strided views of device tensors.
#ifndef TESTS_PLUGINS_GPU_COMMON_VIEWS_H_
#define TESTS_PLUGINS_GPU_COMMON_VIEWS_H_

#include "tests/support/support.h"

namespace odtest {

// A view from `byte_offset` of `whole` on, with strides in elements. `whole` must outlive it.
inline Tensor StridedView(const Tensor &whole, od_dtype dtype, uint64_t byte_offset,
                          const Dims &dims, const Dims &strides) {
  const od_span span = whole->span;
  const od_borrowed borrowed = {
      .struct_size = sizeof borrowed,
      .dtype = dtype,
      .shape = ShapeOf(dims),
      .strides = strides.data(),
      .stream = whole->stream,
      .span = {span.handle, span.offset + byte_offset, span.length - byte_offset}};
  od_tensor *view = nullptr;
  Require(od_tensor_borrow(&borrowed, &view));
  return Own(view);
}

inline Tensor Dense(const Tensor &tensor, od_stream *stream) {
  od_tensor *moved = nullptr;
  Require(od_tensor_move_to(tensor.get(), stream, &moved));
  return Own(moved);
}

}  // namespace odtest

#endif  // TESTS_PLUGINS_GPU_COMMON_VIEWS_H_
