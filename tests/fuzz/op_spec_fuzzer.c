// The input's lines are an op's signature, a kernel's constraints, its arguments in host memory,
// and a value for each of the op's attributes.
#include "tests/fuzz/fuzzer.h"

static od_status compute_nothing(void *kernel, od_compute *call) {
  (void)kernel;
  (void)call;
  return OD_OK;
}

static void use_op(od_context *context, char *lines) {
  od_kernel_def kernel = {
      .struct_size = sizeof kernel, .op = "Op", .device = "cpu", .compute = compute_nothing};
  kernel.constraints = strsep(&lines, "\n");
  kernel.host_memory = strsep(&lines, "\n");
  succeeded(od_context_register_kernel(context, &kernel));
  const od_schema *schema;
  require(succeeded(od_context_find_op(context, "Op", &schema)), "finding a registered op");
  od_list *list;
  for (int64_t i = 0; lines && i < schema->attr_count; i++) {
    if (succeeded(
            od_schema_parse_attr(schema, schema->attrs[i]->name, strsep(&lines, "\n"), &list)))
      od_list_free(list);
  }
  const od_op_call call = {.struct_size = sizeof call, .op = "Op"};
  if (succeeded(od_context_explain(context, &call, &list))) od_list_free(list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const od_context_options options = {
      .struct_size = sizeof options, .flags = OD_CONTEXT_NO_DISCOVERY, .thread_count = 1};
  od_context *context = NULL;
  char *text = calloc(size + 1, 1);
  require(text && succeeded(od_context_create(&options, &context)), "making a context");
  char *lines = memcpy(text, data, size);
  const od_op_def def = {
      .struct_size = sizeof def, .name = "Op", .signature = strsep(&lines, "\n")};
  if (succeeded(od_context_register_op(context, &def))) {
    accepted_inputs++;
    use_op(context, lines);
  }
  od_context_release(context);
  free(text);
  return 0;
}
