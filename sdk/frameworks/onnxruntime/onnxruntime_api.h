// The part of ONNX Runtime's C interface, as of 1.24, that the bridge uses. Its objects are opaque
// here. A function that returns a pointer returns an error, or null, unless its name says
// otherwise.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_ONNXRUNTIME_API_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_ONNXRUNTIME_API_H_

#include "opdock/status.h"
#include "sdk/frameworks/common/dtype_map.h"

enum { ORT_API_VERSION = 24 };
enum { ORT_FAIL = 1, ORT_INVALID_ARGUMENT = 2, ORT_NOT_IMPLEMENTED = 9 };
enum { ORT_SINGLE = 0, ORT_VARIADIC = 2 };
enum { ORT_ANY_DTYPE = 0 };
enum { ORT_ABSENT, ORT_INT, ORT_INTS, ORT_FLOAT, ORT_FLOATS, ORT_STRING };

// X(position in ONNX Runtime's table, result, name, parameters)
// clang-format off
#define ORT_FUNCTIONS(X)                                                                           \
  X(0, void *, new_error, (int32_t code, const char *message))                                     \
  X(2, const char *, error_message, (const void *error))                                           \
  X(26, void *, create_domain, (const char *name, void **out))                                     \
  X(27, void *, add_to_domain, (void *domain, const void *op))                                     \
  X(28, void *, add_domain, (void *options, void *domain))                                         \
  X(51, void *, tensor_data, (const void *tensor, void **out))                                     \
  X(57, void *, create_spec, (void **out))                                                         \
  X(58, void *, set_spec_dtype, (void *spec, int32_t dtype))                                       \
  X(59, void *, set_spec_dims, (void *spec, const int64_t *dims, size_t rank))                     \
  X(60, void *, spec_dtype, (const void *spec, int32_t *out))                                      \
  X(61, void *, spec_rank, (const void *spec, size_t *out))                                        \
  X(62, void *, spec_dims, (const void *spec, int64_t *out, size_t rank))                          \
  X(85, void *, node_float, (const void *node, const char *name, float *out))                      \
  X(86, void *, node_int, (const void *node, const char *name, int64_t *out))                      \
  X(87, void *, node_string, (const void *node, const char *name, char *out, size_t *size))        \
  X(88, void *, call_input_count, (const void *call, size_t *out))                                 \
  X(89, void *, call_output_count, (const void *call, size_t *out))                                \
  X(90, void *, call_input, (const void *call, size_t index, const void **out))                    \
  X(91, void *, call_output, (void *call, size_t index, const int64_t *dims, size_t rank,          \
                              void **out))                                                         \
  X(93, void, release_error, (void *error))                                                        \
  X(99, void, release_spec, (void *spec))                                                          \
  X(101, void, release_domain, (void *domain))                                                     \
  X(162, void *, node_floats, (const void *node, const char *name, float *out, size_t *count))     \
  X(163, void *, node_ints, (const void *node, const char *name, int64_t *out, size_t *count))     \
  X(267, void *, inference_input_count, (const void *inference, size_t *out))                      \
  X(268, void *, inference_input, (const void *inference, size_t index, void **out_spec))          \
  X(269, void *, inference_attr, (const void *inference, const char *name, const void **out))      \
  X(270, void *, set_inferred_output, (const void *inference, size_t index, const void *spec))     \
  X(271, void *, set_spec_dim_names, (void *spec, const char **names, size_t rank))                \
  X(272, void *, read_attr, (const void *attr, int32_t type, void *out, size_t room,               \
                             size_t *out_bytes))                                                   \
  X(363, void *, attr_type, (const void *attr, int32_t *out))                                      \
  X(414, void *, tensor_layout, (const void *tensor, int32_t *out_dtype, const int64_t **out_dims, \
                                 size_t *out_rank))
// clang-format on

#define ORT_MEMBER(position, result, name, parameters) result(*name) parameters;
typedef struct ort_functions {
  ORT_FUNCTIONS(ORT_MEMBER)
} ort_functions;

typedef struct ort_entry {
  void *const *(*table_of_version)(uint32_t version);  // Null if it is too old.
  const char *(*release_name)(void);
} ort_entry;

typedef struct ort_op ort_op;
struct ort_op {
  uint32_t version;
  void *old_create;
  const char *(*name)(const ort_op *op);
  const char *(*provider)(const ort_op *op);
  int32_t (*input_dtype)(const ort_op *op, size_t index);
  size_t (*input_count)(const ort_op *op);
  int32_t (*output_dtype)(const ort_op *op, size_t index);
  size_t (*output_count)(const ort_op *op);
  void *old_compute;
  void (*destroy)(void *kernel);
  int32_t (*input_arity)(const ort_op *op, size_t index);
  int32_t (*output_arity)(const ort_op *op, size_t index);
  int32_t (*input_memory)(const ort_op *op, size_t index);
  int (*fewest_variadic_inputs)(const ort_op *op);
  int (*variadic_inputs_are_alike)(const ort_op *op);
  int (*fewest_variadic_outputs)(const ort_op *op);
  int (*variadic_outputs_are_alike)(const ort_op *op);
  void *(*create)(const ort_op *op, const void *table, const void *node, void **out_kernel);
  void *(*compute)(void *kernel, void *call);
  void *(*infer)(const ort_op *op, void *inference);
  void *later[6];
};

extern ort_functions ort;
extern const dtype_code ort_dtypes[];

// Consumes one of ONNX Runtime's errors. Null passes through.
static inline od_status ort_check(void *error) {
  if (!error) return OD_OK;
  od_status status = od_errorf(OD_INVALID_ARGUMENT, "%s", ort.error_message(error));
  ort.release_error(error);
  return status;
}

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_ONNXRUNTIME_API_H_
