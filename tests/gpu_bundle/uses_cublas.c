// Fails unless a float32 MatMul goes to cuBLASLt. Without that library the plugin uses a kernel of
// its own, which is right but slower, so no check of results would notice. Usage: uses_cublas
// DEVICE
#include "opdock/cuda.h"
#include "opdock/opdock.h"

static od_status square_a_matrix(od_context *context, od_stream *stream) {
  enum { SIDE = 64 };
  static const float zeros[SIDE * SIDE];
  od_tensor *x, *y = NULL;
  OD_TRY(od_tensor_from_data(OD_FLOAT32, od_shape_of(2, (const int64_t[]){SIDE, SIDE}), zeros, &x));
  const od_op_call call = {sizeof call, OD_NO_FALLBACK, "MatMul", NULL, 0, stream};
  od_status status = od_run(context, &call, (const od_tensor *[]){x, x}, 2, &y, &(int64_t){1});
  if (!status) status = od_stream_synchronize(stream);
  od_tensor_release(y);
  od_tensor_release(x);
  return status;
}

static od_status check(od_context *context, const char *device) {
  od_stream *stream;
  OD_TRY(od_context_stream(context, device, &stream));
  const od_cuda *cuda = od_stream_extension(stream, OD_CUDA_EXTENSION, OD_CUDA_REVISION);
  if (!cuda) return od_errorf(OD_INVALID_ARGUMENT, "%s is not a CUDA device", device);
  OD_TRY(cuda->open_cublas(stream));
  OD_TRY(square_a_matrix(context, stream));
  if (cuda->count_cublas_calls(stream)) return OD_OK;
  return od_errorf(OD_INTERNAL, "cuBLASLt is open, but MatMul ran without it");
}

int main(int argc, char **argv) {
  if (argc != 2) {
    (void)fputs("usage: uses_cublas DEVICE\n", stderr);
    return 2;
  }
  od_context *context = NULL;
  od_status status = od_context_create(NULL, &context);
  if (!status) status = check(context, argv[1]);
  od_context_release(context);
  if (!status) return 0;
  (void)fprintf(stderr, "uses_cublas: %s\n", od_status_message(status));
  od_status_free(status);
  return 1;
}
