#include "sdk/libtensorflow/tensor.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "sdk/libtensorflow/buffer.h"
#include "sdk/libtensorflow/runtime.h"
#include "sdk/libtensorflow/tstring.h"
#include "sdk/model/tensor_proto.h"

typedef void (*deallocator_fn)(void *data, size_t length, void *argument);

// Shared by TF_Tensors, and by the od_tensors that borrow it.
typedef struct tensor_memory {
  atomic_long references;
  void *data;
  size_t bytes;
  od_tensor *source;  // If not null, it has the memory.
  deallocator_fn deallocator;
  void *argument;
} tensor_memory;

struct TF_Tensor {
  od_dtype dtype;
  int rank;
  int64_t count;
  int64_t *dims;
  tensor_memory *memory;
};

// The dtypes that opdock lacks. Their tensors can be made, but not used in an op.
TF_API size_t TF_DataTypeSize(od_dtype dtype) {
  if (dtype == TF_QINT8 || dtype == TF_QUINT8 || (dtype >= TF_FLOAT8_E5M2 && dtype <= TF_UINT4))
    return 1;
  if (dtype == TF_QINT16 || dtype == TF_QUINT16) return 2;
  if (dtype == TF_QINT32) return 4;
  return dtype == OD_STRING ? 0 : od_dtype_size(dtype);
}

static size_t element_bytes(od_dtype dtype) {
  return dtype == OD_STRING ? sizeof(TF_TString) : TF_DataTypeSize(dtype);
}

static od_shape shape_of(const TF_Tensor *tensor) {
  return od_shape_of(tensor->rank, tensor->dims);
}

static od_status measure(od_dtype dtype, od_shape shape, int64_t *out_count, size_t *out_bytes) {
  bool is_valid = shape.rank == 0 || (shape.rank > 0 && shape.dims);
  *out_count = 1;
  for (int64_t axis = 0; is_valid && axis < shape.rank; axis++) {
    is_valid =
        shape.dims[axis] >= 0 && !__builtin_mul_overflow(*out_count, shape.dims[axis], out_count);
  }
  if (is_valid && !__builtin_mul_overflow(*out_count, element_bytes(dtype), out_bytes))
    return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "no tensor can have the shape %s",
                   od_shape_format(shape.dims ? shape : od_shape_unknown()).text);
}

static void release_memory(void *untyped) {
  tensor_memory *memory = untyped;
  if (!memory || atomic_fetch_sub(&memory->references, 1) != 1) return;
  if (memory->deallocator) memory->deallocator(memory->data, memory->bytes, memory->argument);
  od_tensor_release(memory->source);
  free(memory);
}

static tensor_memory *retain_memory(tensor_memory *memory) {
  atomic_fetch_add(&memory->references, 1);
  return memory;
}

// Takes over the data, even on failure, which gives null.
static tensor_memory *borrowed_memory(void *data, size_t bytes, deallocator_fn deallocator,
                                      void *argument) {
  tensor_memory *memory = malloc(sizeof *memory);
  if (memory) *memory = (tensor_memory){1, data, bytes, NULL, deallocator, argument};
  if (!memory && deallocator) deallocator(data, bytes, argument);
  return memory;
}

static void free_block(void *data, size_t bytes, void *unused) {
  (void)bytes, (void)unused;
  free(data);
}

static void free_strings(void *data, size_t bytes, void *unused) {
  for (size_t i = 0; i < bytes / sizeof(TF_TString); i++) tstring_free((TF_TString *)data + i);
  free_block(data, bytes, unused);
}

static tensor_memory *new_memory(od_dtype dtype, size_t bytes, deallocator_fn deallocator) {
  void *data;
  if (bytes > PTRDIFF_MAX || posix_memalign(&data, TENSOR_ALIGNMENT, bytes ? bytes : 1) != 0)
    return NULL;
  if (dtype == OD_STRING) memset(data, 0, bytes);
  return borrowed_memory(data, bytes, deallocator, NULL);
}

// Takes over a reference to `memory`, which is null if it could not be made. On failure the tensor
// is unchanged.
static od_status set_contents(TF_Tensor *tensor, od_dtype dtype, od_shape shape,
                              tensor_memory *memory) {
  int64_t count = 0;
  size_t bytes = 0;
  od_status status = memory ? measure(dtype, shape, &count, &bytes) : od_out_of_memory();
  if (!status && bytes > memory->bytes && dtype != OD_STRING) {
    status = od_errorf(OD_INVALID_ARGUMENT, "the shape %s needs %zu bytes, but there are %zu",
                       od_shape_format(shape).text, bytes, memory->bytes);
  }
  int64_t *dims = status ? NULL : malloc(((size_t)shape.rank + 1) * sizeof *dims);
  if (!dims) {
    release_memory(memory);
    return status ? status : od_out_of_memory();
  }
  if (shape.rank) memcpy(dims, shape.dims, (size_t)shape.rank * sizeof *dims);
  free(tensor->dims);
  release_memory(tensor->memory);
  *tensor = (TF_Tensor){dtype, (int)shape.rank, count, dims, memory};
  return OD_OK;
}

static od_status new_tensor(od_dtype dtype, od_shape shape, tensor_memory *memory,
                            TF_Tensor **out_tensor) {
  TF_Tensor made = {0};
  *out_tensor = NULL;
  OD_TRY(set_contents(&made, dtype, shape, memory));
  *out_tensor = malloc(sizeof made);
  if (*out_tensor) {
    **out_tensor = made;
    return OD_OK;
  }
  free(made.dims);
  release_memory(made.memory);
  return od_out_of_memory();
}

TF_API void TF_DeleteTensor(TF_Tensor *tensor) {
  if (!tensor) return;
  release_memory(tensor->memory);
  free(tensor->dims);
  free(tensor);
}

od_status tensor_share(const TF_Tensor *tensor, TF_Tensor **out_tensor) {
  return new_tensor(tensor->dtype, shape_of(tensor), retain_memory(tensor->memory), out_tensor);
}

// Takes over a contiguous host tensor that does not hold strings.
static od_status wrap(od_tensor *source, TF_Tensor **out_tensor) {
  const uint64_t bytes = od_tensor_bytes(source);
  tensor_memory *memory =
      borrowed_memory(source->object_type ? NULL : source->data, bytes, NULL, NULL);
  if (!memory) {
    od_tensor_release(source);
    return od_out_of_memory();
  }
  memory->source = source;
  return new_tensor(source->dtype, od_tensor_shape(source), memory, out_tensor);
}

od_status tensor_allocate(od_dtype dtype, const int64_t *dims, int rank, TF_Tensor **out_tensor) {
  const od_shape shape = od_shape_of(rank, dims);
  *out_tensor = NULL;
  if (dtype != OD_STRING) {
    od_tensor *made;
    OD_TRY(od_tensor_allocate(NULL, dtype, shape, &made));
    return wrap(made, out_tensor);
  }
  int64_t count;
  size_t bytes;
  OD_TRY(measure(dtype, shape, &count, &bytes));
  return new_tensor(dtype, shape, new_memory(dtype, bytes, free_strings), out_tensor);
}

static od_status copy_from_core(const od_tensor *source, TF_Tensor **out_tensor) {
  TF_Tensor *copy;
  od_status status = tensor_allocate(source->dtype, source->dims, (int)source->rank, &copy);
  if (!copy) return status;
  if (source->dtype == OD_STRING) {
    for (int64_t i = 0; !status && i < source->count; i++) {
      status = tstring_assign((TF_TString *)copy->memory->data + i, ((od_string *)source->data)[i]);
    }
  } else if (source->count) {
    memcpy(copy->memory->data, source->data, od_tensor_bytes(source));
  }
  if (status) TF_DeleteTensor(copy);
  *out_tensor = status ? NULL : copy;
  return status;
}

static bool may_share(const od_tensor *source, sharing rule) {
  if (source->object_type) return true;
  if (source->dtype == OD_STRING || rule == SHARE_NEVER) return false;
  return rule == SHARE_IF_ALIGNED ? (uintptr_t)source->data % TENSOR_ALIGNMENT == 0
                                  : !(source->flags & OD_TENSOR_READ_ONLY);
}

od_status tensor_from_core(const od_tensor *source, sharing rule, TF_Tensor **out_tensor) {
  od_tensor *on_host;
  *out_tensor = NULL;
  OD_TRY(od_tensor_move_to(source, NULL, &on_host));
  if (may_share(on_host, rule)) return wrap(on_host, out_tensor);
  od_status status = copy_from_core(on_host, out_tensor);
  od_tensor_release(on_host);
  return status;
}

static od_status strings_to_core(const TF_Tensor *tensor, od_tensor **out_tensor) {
  if ((size_t)tensor->count > tensor->memory->bytes / sizeof(TF_TString) ||
      (uintptr_t)tensor->memory->data % _Alignof(TF_TString)) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "the memory of a string tensor does not hold its %" PRId64 " TF_TStrings",
                     tensor->count);
  }
  od_string *strings = calloc((size_t)tensor->count + 1, sizeof *strings);
  if (!strings) return od_out_of_memory();
  for (int64_t i = 0; i < tensor->count; i++) {
    strings[i] = tstring_bytes((const TF_TString *)tensor->memory->data + i);
  }
  od_status status = od_tensor_from_data(OD_STRING, shape_of(tensor), strings, out_tensor);
  free(strings);
  return status;
}

od_status tensor_to_core(const TF_Tensor *tensor, od_tensor **out_tensor) {
  *out_tensor = NULL;
  if (!tensor) return od_errorf(OD_INVALID_ARGUMENT, "the tensor is null");
  if (tensor->dtype == OD_STRING) return strings_to_core(tensor, out_tensor);
  const od_tensor *source = tensor->memory->source;
  if (source && source->dtype == tensor->dtype &&
      od_shapes_compatible(od_tensor_shape(source), shape_of(tensor))) {
    *out_tensor = od_tensor_retain(source);
    return OD_OK;
  }
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = tensor->dtype,
                                .shape = shape_of(tensor),
                                .data = tensor->memory->data,
                                .release = release_memory,
                                .user_data = retain_memory(tensor->memory)};
  return od_tensor_borrow(&borrowed, out_tensor);
}

od_status tensor_snapshot(const TF_Tensor *tensor, od_tensor **out_tensor) {
  if (!tensor || tensor->dtype == OD_STRING) return tensor_to_core(tensor, out_tensor);
  return od_tensor_from_data(tensor->dtype, shape_of(tensor), tensor->memory->data, out_tensor);
}

TF_API TF_Tensor *TF_NewTensor(od_dtype dtype, const int64_t *dims, int rank, void *data,
                               size_t length, deallocator_fn deallocator, void *argument) {
  tensor_memory *memory;
  if (!data || (TF_DataTypeSize(dtype) && (uintptr_t)data % TENSOR_ALIGNMENT)) {
    memory = new_memory(dtype, data ? length : 0, free_block);
    if (memory && data) memcpy(memory->data, data, length);
    if (deallocator) deallocator(data, length, argument);
  } else {
    memory = borrowed_memory(data, length, deallocator, argument);
  }
  TF_Tensor *tensor;
  od_status_free(new_tensor(dtype, od_shape_of(rank, dims), memory, &tensor));
  return tensor;
}

// The caller frees the strings that it puts into such a tensor.
TF_API TF_Tensor *TF_AllocateTensor(od_dtype dtype, const int64_t *dims, int rank, size_t length) {
  TF_Tensor *tensor;
  od_status_free(
      new_tensor(dtype, od_shape_of(rank, dims), new_memory(dtype, length, free_block), &tensor));
  return tensor;
}

// A tensor that the core allocated is never moved, because only the core knows what else reads it.
TF_API TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor) {
  const tensor_memory *memory = tensor->memory;
  const bool is_own = memory->deallocator == free_block || memory->deallocator == free_strings;
  return is_own && atomic_load(&memory->references) == 1 ? tensor : NULL;
}

TF_API od_dtype TF_TensorType(const TF_Tensor *tensor) { return tensor->dtype; }

TF_API int TF_NumDims(const TF_Tensor *tensor) { return tensor->rank; }

TF_API int64_t TF_Dim(const TF_Tensor *tensor, int axis) {
  return axis >= 0 && axis < tensor->rank ? tensor->dims[axis] : -1;
}

TF_API int64_t TF_TensorElementCount(const TF_Tensor *tensor) { return tensor->count; }

TF_API size_t TF_TensorByteSize(const TF_Tensor *tensor) { return tensor->memory->bytes; }

TF_API void *TF_TensorData(const TF_Tensor *tensor) { return tensor->memory->data; }

TF_API size_t TF_TensorDefaultAlignment(void) { return TENSOR_ALIGNMENT; }

TF_API bool TF_TensorIsAligned(const TF_Tensor *tensor) {
  return (uintptr_t)tensor->memory->data % TENSOR_ALIGNMENT == 0;
}

// A shape that the memory cannot hold is ignored.
TF_API void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int rank) {
  od_status_free(
      set_contents(tensor, tensor->dtype, od_shape_of(rank, dims), retain_memory(tensor->memory)));
}

static od_status bitcast(const TF_Tensor *from, od_dtype dtype, od_shape shape, TF_Tensor *to) {
  int64_t count;
  size_t bytes;
  OD_TRY(measure(dtype, shape, &count, &bytes));
  if (!TF_DataTypeSize(dtype) || !TF_DataTypeSize(from->dtype) ||
      bytes != (size_t)from->count * TF_DataTypeSize(from->dtype)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the bytes of %s%s cannot be read as %s%s",
                     od_dtype_name(from->dtype), od_shape_format(shape_of(from)).text,
                     od_dtype_name(dtype), od_shape_format(shape).text);
  }
  return set_contents(to, dtype, shape, retain_memory(from->memory));
}

TF_API void TF_TensorBitcastFrom(const TF_Tensor *from, od_dtype dtype, TF_Tensor *to,
                                 const int64_t *dims, int rank, TF_Status *status) {
  report(status, bitcast(from, dtype, od_shape_of(rank, dims), to));
}

static od_status read_proto(proto_decoder *decoder, od_string message, TF_Tensor *to) {
  const od_tensor *decoded;
  TF_Tensor *made;
  OD_TRY(runtime_context(&decoder->context));
  OD_TRY(decode_tensor(decoder, message, &decoded));
  if (!decoded) return od_errorf(OD_INVALID_ARGUMENT, "opdock lacks the TensorProto's dtype");
  od_status status = tensor_from_core(decoded, SHARE_UNLESS_CONSTANT, &made);
  if (!made) return status;
  const TF_Tensor replaced = *to;
  *to = *made;
  *made = replaced;
  TF_DeleteTensor(made);
  return OD_OK;
}

TF_API void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status) {
  proto_decoder decoder = {0};
  report(status, read_proto(&decoder, buffer_bytes(from), to));
  arena_free(&decoder.memory);
}
