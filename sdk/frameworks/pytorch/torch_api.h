// The part of PyTorch's stable C API that the bridge uses, under PyTorch's names. `./dev
// declarations` compares it with the real header.
#ifndef SDK_FRAMEWORKS_PYTORCH_TORCH_API_H_
#define SDK_FRAMEWORKS_PYTORCH_TORCH_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int32_t AOTITorchError;  // Zero for success.
typedef struct AtenTensorOpaque *AtenTensorHandle;
typedef struct StableListOpaque *StableListHandle;
typedef struct StringOpaque *StringHandle;
typedef struct TorchLibraryOpaque *TorchLibraryHandle;

// One argument or result of a boxed kernel: a number's bits, or a handle that the receiver owns.
typedef uint64_t StableIValue;

// The release whose conventions for StableIValue the bridge follows.
#define TORCH_VERSION_2_10_0 (UINT64_C(2) << 56 | UINT64_C(10) << 48)

// Each entry is X(result, name, parameters). aoti_torch_check throws if its condition is false.
// Every dtype has a function like aoti_torch_dtype_float32, which gives PyTorch's number for it.
#define TORCH_FUNCTIONS(X)                                                                    \
  X(void, aoti_torch_check,                                                                   \
    (bool holds, const char *function, const char *file, uint32_t line, const char *message)) \
  X(AOTITorchError, aoti_torch_delete_library_object, (TorchLibraryHandle library))           \
  X(AOTITorchError, aoti_torch_delete_tensor_object, (AtenTensorHandle tensor))               \
  X(int32_t, aoti_torch_device_type_cpu, (void))                                              \
  X(int32_t, aoti_torch_device_type_cuda, (void))                                             \
  X(int32_t, aoti_torch_dtype_float32, (void))                                                \
  X(AOTITorchError, aoti_torch_empty_strided,                                                 \
    (int64_t rank, const int64_t *dims, const int64_t *strides, int32_t dtype,                \
     int32_t device_type, int32_t device_index, AtenTensorHandle *out))                       \
  X(AOTITorchError, aoti_torch_get_device_index, (AtenTensorHandle tensor, int32_t * out))    \
  X(AOTITorchError, aoti_torch_get_device_type, (AtenTensorHandle tensor, int32_t * out))     \
  X(AOTITorchError, aoti_torch_get_dim, (AtenTensorHandle tensor, int64_t * out))             \
  X(AOTITorchError, aoti_torch_get_dtype, (AtenTensorHandle tensor, int32_t * out))           \
  X(AOTITorchError, aoti_torch_get_layout, (AtenTensorHandle tensor, int32_t * out))          \
  X(AOTITorchError, aoti_torch_get_sizes, (AtenTensorHandle tensor, int64_t * *out))          \
  X(AOTITorchError, aoti_torch_get_strides, (AtenTensorHandle tensor, int64_t * *out))        \
  X(int32_t, aoti_torch_layout_strided, (void))                                               \
  X(AOTITorchError, aoti_torch_library_init_impl,                                             \
    (const char *space, const char *dispatch_key, const char *file, uint32_t line,            \
     TorchLibraryHandle *out))                                                                \
  X(AOTITorchError, torch_delete_list, (StableListHandle list))                               \
  X(AOTITorchError, torch_delete_string, (StringHandle string))                               \
  X(AOTITorchError, torch_get_const_data_ptr, (AtenTensorHandle tensor, const void **out))    \
  X(AOTITorchError, torch_get_mutable_data_ptr, (AtenTensorHandle tensor, void **out))        \
  X(AOTITorchError, torch_get_num_threads, (uint32_t * out))                                  \
  X(AOTITorchError, torch_library_impl,                                                       \
    (TorchLibraryHandle library, const char *name,                                            \
     void (*kernel)(StableIValue * stack, uint64_t argument_count, uint64_t result_count),    \
     uint64_t version))                                                                       \
  X(AOTITorchError, torch_list_get_item,                                                      \
    (StableListHandle list, size_t index, StableIValue * out))                                \
  X(AOTITorchError, torch_list_push_back, (StableListHandle list, StableIValue item))         \
  X(AOTITorchError, torch_list_size, (StableListHandle list, size_t * out))                   \
  X(AOTITorchError, torch_new_list_reserve_size, (size_t size, StableListHandle * out))       \
  X(AOTITorchError, torch_string_c_str, (StringHandle string, const char **out))              \
  X(AOTITorchError, torch_string_length, (StringHandle string, size_t * out))

// Only a build with CUDA has these.
#define TORCH_CUDA_FUNCTIONS(X) \
  X(AOTITorchError, aoti_torch_get_current_cuda_stream, (int32_t device_index, void **out))

#endif  // SDK_FRAMEWORKS_PYTORCH_TORCH_API_H_
