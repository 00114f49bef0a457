#include "plugins/ffi/signature.h"

// A returned value is called `result`, and an output that is also an input gets `_out`.
static void write_tensors(FILE *out, const binding *op, bool are_inputs) {
  const tensor_rule *tensors = are_inputs ? op->inputs : op->outputs;
  for (int i = 0; i < (are_inputs ? op->input_count : op->output_count); i++) {
    const declaration *declared = declaration_of(op, &tensors[i]);
    const bool is_returned = tensors[i].parameter == RETURNED;
    bool is_taken = !are_inputs && !is_returned && op->arguments[tensors[i].parameter].input >= 0;
    for (int k = 0; is_returned && k < op->c.count; k++) {
      is_taken |= same(op->c.parameters[k].name.text, "result");
    }
    const char *modifier = "";
    if (are_inputs && op->arguments[tensors[i].parameter].is_mutable) modifier = "mut ";
    if (are_inputs && op->arguments[tensors[i].parameter].is_optional) modifier = "optional ";
    fprintf(out, "%s%s%s: %s%s", i ? ", " : "", is_returned ? "result" : declared->name.text,
            is_taken ? (is_returned ? "_value" : "_out") : "", modifier,
            od_dtype_name(declared->dtype));
    if (are_inputs && tensors[i].shape.rank == 0) fputs("[]", out);
  }
}

od_status signature_write(const binding *op, const binding_notes *notes, char **out_text) {
  size_t size;
  FILE *out = open_memstream(out_text, &size);
  if (!out) return od_out_of_memory();
  fputc('(', out);
  write_tensors(out, op, true);
  const char *separator = "; ";
  for (int i = 0; i < op->c.count; i++) {
    if (op->arguments[i].source != FROM_ATTR) continue;
    const declaration *declared = &op->c.parameters[i];
    fprintf(out, "%s%s: %s", separator, declared->name.text,
            is_real(declared->dtype) ? "float" : "int");
    if (notes->defaults[i]) fprintf(out, " = %s", notes->defaults[i]);
    separator = ", ";
  }
  fputs(") -> (", out);
  write_tensors(out, op, false);
  fputc(')', out);
  const bool failed = ferror(out);
  return fclose(out) != 0 || failed || !*out_text ? od_out_of_memory() : OD_OK;
}
