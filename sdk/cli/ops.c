// `opdock ops` and `opdock explain`: the ops, and the factory table behind them.
#include <inttypes.h>

#include "opdock/cuda.h"
#include "sdk/cli/call_flags.h"
#include "sdk/cli/commands.h"
#include "sdk/cli/schema_json.h"
#include "sdk/cli/table.h"
#include "sdk/cli/text.h"

static od_status print_op(const od_schema *schema, const od_list *kernels) {
  print_text(stdout, TEXT_LINE, schema->name);
  print_text(stdout, TEXT_LINES, schema->signature);
  fputs("\n\n", stdout);
  if (schema->doc && *schema->doc) {
    print_text(stdout, TEXT_LINES, schema->doc);
    putchar('\n');
  }
  fputs("Defined by ", stdout);
  print_text(stdout, TEXT_LINE, schema->plugin);
  printf(", version %" PRIu32 "%s.\n\n%s\n", schema->version,
         schema->flags & OD_OP_STATEFUL ? ", stateful" : "",
         kernels->count ? "Kernels, in the order that they are tried:" : "It has no kernels.");
  text_table table = {.alignment = "llrlll", .indent = "  "};
  if (kernels->count) table_headings(&table, "PLUGIN DEVICE PRIORITY NEEDS LABEL TYPES");
  for (int64_t i = 0; i < kernels->count; i++) {
    const od_kernel_info *kernel = kernels->items[i];
    table_cell(&table, "%s", kernel->plugin);
    table_cell(&table, "%s", strcmp(kernel->device, OD_DEVICE_ANY) == 0 ? "any" : kernel->device);
    table_cell(&table, "%" PRId32, kernel->priority);
    table_cell(&table, "%s", *kernel->cpu_features ? kernel->cpu_features : "-");
    table_cell(&table, "%s", *kernel->label ? kernel->label : "-");
    table_cell(&table, "%s", *kernel->constraints ? kernel->constraints : "all");
  }
  return table_finish(&table, stdout);
}

static od_status describe_op(od_context *context, const od_schema *schema, bool as_json) {
  od_list *kernels;
  OD_TRY(od_context_list_kernels(context, schema->name, &kernels));
  if (as_json) print_schema_json(schema, kernels);
  od_status status = as_json ? OD_OK : print_op(schema, kernels);
  od_list_free(kernels);
  return status;
}

// An op that a plugin announces is still listed if that plugin cannot be loaded.
static od_status list_ops(od_context *context, const od_list *names) {
  text_table table = {.alignment = "lll"};
  table_headings(&table, "OP PLUGIN DESCRIPTION");
  for (int64_t i = 0; i < names->count; i++) {
    const od_schema *schema = NULL;
    od_status missing = od_context_find_op(context, names->items[i], &schema);
    const char *doc = missing ? missing->message : (schema->doc ? schema->doc : "");
    table_cell(&table, "%s", (const char *)names->items[i]);
    table_cell(&table, "%s", missing ? "?" : schema->plugin);
    table_cell(&table, "%.*s", (int)strcspn(doc, "\n"), doc);
    od_status_free(missing);
  }
  return table_finish(&table, stdout);
}

static od_status list_ops_json(od_context *context, const od_list *names) {
  putchar('[');
  for (int64_t i = 0, printed = 0; i < names->count; i++) {
    const od_schema *schema;
    od_status missing = od_context_find_op(context, names->items[i], &schema);
    if (!missing) {
      printf("%s\n  ", printed++ ? "," : "");
      OD_TRY(describe_op(context, schema, true));
    }
    od_status_free(missing);
  }
  puts("\n]");
  return OD_OK;
}

od_status command_ops(od_context *context, const cli_options *options) {
  if (options->operand) {
    const od_schema *schema;
    OD_TRY(od_context_find_op(context, options->operand, &schema));
    OD_TRY(describe_op(context, schema, options->json));
    if (options->json) putchar('\n');
    return OD_OK;
  }
  od_list *names;
  OD_TRY(od_context_list_ops(context, &names));
  od_status status = options->json ? list_ops_json(context, names) : list_ops(context, names);
  od_list_free(names);
  return status;
}

static od_status print_verdicts(od_context *context, const od_op_call *call,
                                const od_tensor_spec *inputs, int64_t input_count) {
  od_list *kernels;
  OD_TRY(input_count ? od_context_explain_inputs(context, call, inputs, input_count, &kernels)
                     : od_context_explain(context, call, &kernels));
  const od_kernel_info *chosen = NULL;
  for (int64_t i = 0; i < kernels->count; i++) {
    const od_kernel_info *kernel = kernels->items[i];
    if (!kernel->rejection) chosen = kernel;
  }
  print_text(stdout, TEXT_LINE, call->op);
  fputs(" on ", stdout);
  print_text(stdout, TEXT_LINE, call->stream ? call->stream->device->name : OD_DEVICE_CPU);
  fputs(chosen ? " gets a kernel from " : " has no kernel for this case", stdout);
  if (chosen) print_text(stdout, TEXT_LINE, chosen->plugin);
  puts(kernels->count ? ". The candidates, in order:" : ".");
  for (int64_t i = 0; i < kernels->count; i++) {
    const od_kernel_info *kernel = kernels->items[i];
    fputs(kernel == chosen ? "* " : "  ", stdout);
    print_text(stdout, TEXT_LINE, kernel->summary);
    putchar('\n');
  }
  od_list_free(kernels);
  return OD_OK;
}

// Without the library a product is right but slow, so nothing else would tell the user.
static void print_missing_cublas(od_stream *stream) {
  const od_cuda *cuda = od_stream_extension(stream, OD_CUDA_EXTENSION, OD_CUDA_REVISION);
  od_status reason =
      cuda && OD_HAS_FIELD(od_cuda, cuda, open_cublas) ? cuda->open_cublas(stream) : OD_OK;
  if (!reason) return;
  fputs("The cuda plugin uses its own, slower product, because there is ", stdout);
  print_text(stdout, TEXT_LINE, od_status_message(reason));
  putchar('\n');
  od_status_free(reason);
}

static od_status explain_call(od_context *context, const cli_options *options, arena *memory) {
  const od_schema *schema;
  OD_TRY(od_context_find_op(context, options->operand, &schema));
  recorded_call given;
  OD_TRY(call_from_flags(memory, schema, options, NULL, &given));
  od_op_call call;
  od_tensor_spec *inputs;
  OD_TRY(recorded_call_bind(memory, context, &given, &call, &inputs));
  OD_TRY(od_context_stream(context, chosen_device(options), &call.stream));
  OD_TRY(print_verdicts(context, &call, inputs, given.input_count));
  if (strstr(call.op, "MatMul")) print_missing_cublas(call.stream);
  return OD_OK;
}

od_status command_explain(od_context *context, const cli_options *options) {
  arena memory = {0};
  od_status status = explain_call(context, options, &memory);
  arena_free(&memory);
  return status;
}
