#include "sdk/cli/call_flags.h"

#include <inttypes.h>

// Leaves out spaces, and replaces each size that is a name of the sweep.
static void print_input(FILE *out, const char *text, const flag_list *sweeps, sweep_point point) {
  for (bool is_size = false; *text;
       is_size = *text == '[' || *text == ',' || (is_size && *text == ' '), text++) {
    const size_t length = strcspn(text, ",] ");
    int64_t named = is_size && point ? 0 : sweeps->count;
    while (named < sweeps->count && (strlen(sweeps->names[named]) != length ||
                                     strncmp(sweeps->names[named], text, length) != 0))
      named++;
    if (named < sweeps->count) {
      fprintf(out, "%" PRId64, point[named]);
      text += length - 1;
    } else if (*text != ' ') {
      fputc(*text, out);
    }
  }
}

static od_status require_known_inputs(const od_schema *schema, const flag_list *given) {
  for (int64_t i = 0; i < given->count; i++) {
    int64_t at = 0;
    while (at < schema->input_count && strcmp(schema->inputs[at]->name, given->names[i]) != 0) at++;
    if (at == schema->input_count) {
      return od_errorf(OD_INVALID_ARGUMENT, "%s has no input '%s'. It is %s", schema->name,
                       given->names[i], schema->signature);
    }
    if (given->values[i][strcspn(given->values[i], "=[")] != '[') {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "--input %s needs a dtype and sizes, as in float32[8,768], not '%s'",
                       given->names[i], given->values[i]);
    }
  }
  return OD_OK;
}

static od_status require_used_sweeps(const cli_options *options) {
  for (int64_t i = 0; i < options->sweeps.count; i++) {
    const char *name = options->sweeps.names[i];
    bool is_used = false;
    for (int64_t k = 0; k < options->inputs.count; k++) {
      const char *sizes = strchr(options->inputs.values[k], '[');
      is_used |= sizes && strstr(sizes, name);
    }
    if (!is_used)
      return od_errorf(OD_INVALID_ARGUMENT, "no input has the size '%s' of --sweep", name);
  }
  return OD_OK;
}

static od_status print_call(FILE *out, const od_schema *schema, const cli_options *options,
                            sweep_point point) {
  const flag_list *given = &options->inputs;
  OD_TRY(require_known_inputs(schema, given));
  OD_TRY(require_used_sweeps(options));
  print_word(out, schema->name);
  for (int64_t i = 0; given->count && i < schema->input_count; i++) {
    const od_arg_schema *input = schema->inputs[i];
    int64_t count = 0;
    for (int64_t k = 0; k < given->count; k++) {
      if (strcmp(given->names[k], input->name) != 0) continue;
      fputc(' ', out);
      print_input(out, given->values[k], &options->sweeps, point);
      count++;
    }
    if (!count && !(input->flags & OD_ARG_OPTIONAL))
      return od_errorf(OD_INVALID_ARGUMENT, "--input %s is missing", input->name);
    if (!count) fputs(" -", out);
  }
  for (int64_t i = 0; i < options->attrs.count; i++) {
    fputc(' ', out);
    print_escaped(out, options->attrs.names[i], strlen(options->attrs.names[i]));
    fputc('=', out);
    print_escaped(out, options->attrs.values[i], strlen(options->attrs.values[i]));
  }
  return OD_OK;
}

od_status call_from_flags(arena *memory, const od_schema *schema, const cli_options *options,
                          sweep_point point, recorded_call *out_call) {
  char *text = NULL;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  if (!out) return od_out_of_memory();
  od_status status = print_call(out, schema, options, point);
  if (fclose(out) != 0 && !status) status = od_out_of_memory();
  if (status) {
    free(text);
    return status;
  }
  OD_TRY(arena_own(memory, free, text));
  word_line line;
  OD_TRY(word_line_split(memory, text, &line));
  return recorded_call_parse(memory, line.words, line.count, out_call);
}
