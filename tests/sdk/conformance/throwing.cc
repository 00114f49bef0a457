// A C++ plugin that refuses an input by throwing. That is sound only if the plugin has its guard.
#include <cstring>
#include <stdexcept>

#include "opdock/plugin.h"

#ifdef FAULT_lets_exception_out
#undef OD_GUARD
#define OD_GUARD nullptr
#endif

namespace {

void CopyTask(void *untyped, int64_t begin, int64_t end, int64_t, void *) {
  const auto *call = static_cast<od_compute *>(untyped);
  std::memcpy(static_cast<float *>(call->outputs[0]->data) + begin,
              static_cast<const float *>(call->inputs[0]->data) + begin,
              static_cast<size_t>(end - begin) * sizeof(float));
}

od_status Compute(void *, od_compute *call) {
  return od_compute_parallel_for(call, call->inputs[0]->count, 4, 0, CopyTask, call);
}

od_status Shape(void *user_data, od_node *node) {
  if (od_node_input_shape(node, 0).rank > 1) throw std::invalid_argument("x must be a vector");
  return od_shape_like_first_input(user_data, node);
}

od_status Create(void *, od_node *, void **) { return OD_OK; }

void Destroy(void *) {
#ifdef FAULT_destroy_throws
  throw std::logic_error("it cannot be destroyed");
#endif
}

}  // namespace

OD_OP("CopyVector", "(x: float32) -> (y: float32)", Shape);
OD_KERNEL("CopyVector", "cpu", "", OD_PRIORITY_DEFAULT, Compute, Create, Destroy);
OD_PLUGIN("throwing", "1.0.0");
