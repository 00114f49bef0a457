// The least that a host program needs: it runs one op by name on {1, 2, 3}.
//
//   ./host                                 Neg, from the installed plugins
//   ./host MyPlugin my_plugin/my_plugin.so any op from one float32 tensor to another
#include <opdock/opdock.h>

static od_status run_and_print(od_context *context, const char *op, const od_tensor *x) {
  const od_op_call call = {.struct_size = sizeof call, .op = op};
  od_tensor *y;
  int64_t output_count = 1;
  OD_TRY(od_run(context, &call, &x, 1, &y, &output_count));
  if (output_count == 0) return OD_OK;
  // A result may be a view with any strides. This gives it contiguous, and in host memory.
  od_tensor *dense;
  od_status status = od_tensor_move_to(y, NULL, &dense);
  od_tensor_release(y);
  OD_TRY(status);
  printf("%s gives %s%s", op, od_dtype_name(dense->dtype),
         od_shape_format(od_tensor_shape(dense)).text);
  for (int64_t i = 0; dense->dtype == OD_FLOAT32 && i < dense->count; i++) {
    printf(" %g", ((const float *)dense->data)[i]);
  }
  putchar('\n');
  od_tensor_release(dense);
  return OD_OK;
}

int main(int argc, char **argv) {
  const float values[] = {1, 2, 3};
  const int64_t size = sizeof values / sizeof *values;
  od_context *context = NULL;
  od_tensor *x = NULL;
  od_status status = od_context_create(NULL, &context);
  for (int i = 2; !status && i < argc; i++) status = od_context_load_plugin(context, argv[i]);
  if (!status) status = od_tensor_from_data(OD_FLOAT32, od_shape_of(1, &size), values, &x);
  if (!status) status = run_and_print(context, argc > 1 ? argv[1] : "Neg", x);
  od_tensor_release(x);
  od_context_release(context);
  if (!status) return EXIT_SUCCESS;
  fprintf(stderr, "host: %s: %s\n", od_code_name(status->code), status->message);
  od_status_free(status);
  return EXIT_FAILURE;
}
