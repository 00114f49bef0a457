// A small host of the plugin `accidents`.
#ifndef TESTS_SDK_ISOLATE_HOST_H_
#define TESTS_SDK_ISOLATE_HOST_H_

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "opdock/opdock.h"

namespace odtest {

// As in accidents.c.
enum Accident : int32_t {
  kNone = 0,
  kSegfault = 1,
  kHang = 5,
  kScribble = 10,
  kPoll = 12,
  kWork = 13
};

using Tensor = std::shared_ptr<od_tensor>;
using Context = std::shared_ptr<od_context>;
using Prepared = std::shared_ptr<od_prepared>;

// The code's name and the message; or "" for success.
inline std::string Text(od_status status) {
  std::string text = status ? std::string(od_code_name(status->code)) + ": " + status->message : "";
  od_status_free(status);
  return text;
}

inline void Must(od_status status) {
  if (status) throw std::runtime_error(Text(status));
}

inline Context OpenAccidents(bool isolates, int64_t timeout_ms = 0) {
  const char *path = "tests/sdk/isolate/accidents.so";
  od_isolation isolation = {};
  isolation.struct_size = sizeof isolation;
  isolation.mode = isolates ? OD_ISOLATE_ALL : OD_ISOLATE_LISTED;
  isolation.call_timeout_ms = timeout_ms;
  od_context_options options = {};
  options.struct_size = sizeof options;
  options.flags = OD_CONTEXT_ALLOW_WORLD_WRITABLE;
  options.plugin_paths = &path;
  options.plugin_path_count = 1;
  options.trial_timeout_ms = 30000;
  options.isolation = &isolation;
  od_context *context;
  Must(od_context_create(&options, &context));
  return {context, od_context_release};
}

inline Tensor Zeros(od_dtype dtype, const std::vector<int64_t> &dims) {
  od_tensor *made;
  Must(od_tensor_allocate(nullptr, dtype,
                          od_shape_of(static_cast<int64_t>(dims.size()), dims.data()), &made));
  Must(od_tensor_zero(made));
  return {made, od_tensor_release};
}

inline Tensor Filled(int64_t count, float value) {
  Tensor made = Zeros(OD_FLOAT32, {count});
  std::fill_n(static_cast<float *>(made->data), count, value);
  return made;
}

inline Tensor Number(int32_t value) {
  Tensor made = Zeros(OD_INT32, {});
  *static_cast<int32_t *>(made->data) = value;
  return made;
}

inline od_op_call CallOf(const char *op) {
  return {sizeof(od_op_call), 0, op, nullptr, 0, nullptr};
}

inline Prepared PrepareTwice(const Context &context, const Tensor &x, bool is_constant = false) {
  const od_tensor_spec specs[] = {
      {x->dtype, od_tensor_shape(x.get()), is_constant ? x.get() : nullptr},
      {OD_INT32, {0, nullptr}, nullptr}};
  const od_op_call call = CallOf("Twice");
  od_prepared *made;
  Must(od_prepare(context.get(), &call, specs, 2, &made));
  return {made, od_prepared_release};
}

inline od_status RunTwice(const Prepared &twice, const Tensor &x, const Tensor &accident,
                          const Tensor &y) {
  const od_tensor *inputs[] = {x.get(), accident.get()};
  od_tensor *output = y.get();
  return od_prepared_run(twice.get(), inputs, &output);
}

}  // namespace odtest

#endif  // TESTS_SDK_ISOLATE_HOST_H_
