// The part of PyTorch's stable C interface, as of 2.10, that the bridge uses.
#ifndef SDK_FRAMEWORKS_PYTORCH_TORCH_API_H_
#define SDK_FRAMEWORKS_PYTORCH_TORCH_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One argument or result of a boxed kernel. Whoever receives a handle owns it.
typedef union torch_value {
  int64_t integer;  // A bool or a dtype is in its low bytes.
  double real;
  void *handle;  // Of a tensor, a list or a string.
} torch_value;

// The release whose conventions for torch_value the bridge follows.
#define TORCH_TARGET_VERSION (UINT64_C(2) << 56 | UINT64_C(10) << 48)

// Those that return int32_t give zero for success, or a constant. aoti_torch_check throws.
// clang-format off
#define TORCH_FUNCTIONS(X)                                                                         \
  X(void, aoti_torch_check, (bool holds, const char *function, const char *file, uint32_t line,    \
                             const char *message))                                                 \
  X(int32_t, aoti_torch_copy_, (void *target, void *source, int32_t is_non_blocking))              \
  X(int32_t, aoti_torch_delete_library_object, (void *library))                                    \
  X(int32_t, aoti_torch_delete_tensor_object, (void *tensor))                                      \
  X(int32_t, aoti_torch_device_type_cpu, (void))                                                   \
  X(int32_t, aoti_torch_device_type_cuda, (void))                                                  \
  X(int32_t, aoti_torch_empty_strided, (int64_t rank, const int64_t *dims, const int64_t *strides, \
                                        int32_t dtype, int32_t device_type, int32_t device_index,  \
                                        void **out))                                               \
  X(int32_t, aoti_torch_get_device_index, (void *tensor, int32_t *out))                            \
  X(int32_t, aoti_torch_get_device_type, (void *tensor, int32_t *out))                             \
  X(int32_t, aoti_torch_get_dim, (void *tensor, int64_t *out))                                     \
  X(int32_t, aoti_torch_get_dtype, (void *tensor, int32_t *out))                                   \
  X(int32_t, aoti_torch_get_layout, (void *tensor, int32_t *out))                                  \
  X(int32_t, aoti_torch_get_sizes, (void *tensor, const int64_t **out))                            \
  X(int32_t, aoti_torch_get_strides, (void *tensor, const int64_t **out))                          \
  X(int32_t, aoti_torch_is_contiguous, (void *tensor, bool *out))                                  \
  X(int32_t, aoti_torch_layout_strided, (void))                                                    \
  X(int32_t, aoti_torch_library_init_impl, (const char *space, const char *dispatch_key,           \
                                            const char *file, uint32_t line, void **out))          \
  X(int32_t, torch_delete_list, (void *list))                                                      \
  X(int32_t, torch_delete_string, (void *string))                                                  \
  X(int32_t, torch_get_const_data_ptr, (void *tensor, const void **out))                           \
  X(int32_t, torch_get_mutable_data_ptr, (void *tensor, void **out))                               \
  X(int32_t, torch_library_impl, (void *library, const char *name, void *kernel,                   \
                                  uint64_t version))                                               \
  X(int32_t, torch_list_get_item, (void *list, size_t index, torch_value *out))                    \
  X(int32_t, torch_list_push_back, (void *list, torch_value item))                                 \
  X(int32_t, torch_list_size, (void *list, size_t *out))                                           \
  X(int32_t, torch_new_list_reserve_size, (size_t size, void **out))                               \
  X(int32_t, torch_string_c_str, (void *string, const char **out))                                 \
  X(int32_t, torch_string_length, (void *string, size_t *out))

// Only a build with CUDA has these.
#define TORCH_CUDA_FUNCTIONS(X) \
  X(int32_t, aoti_torch_get_current_cuda_stream, (int32_t device_index, void **out))
// clang-format on

#endif  // SDK_FRAMEWORKS_PYTORCH_TORCH_API_H_
