// TensorFlow's SignatureDef, and finding tensors by its keys.
#include "opdock/sdk/proto_fields.h"
#include "sdk/model/graphdef.h"
#include "sdk/model/model.h"
#include "sdk/model/proto_map.h"

enum { LIST_BYTES = 1024 };

#define INITIALIZER_KEY "__saved_model_init_op"
#define TRAINING_KEY "__saved_model_train_op"

void append_listed(char *list, size_t room, od_string item) {
  const size_t used = strlen(list);
  (void)snprintf(list + used, room - used, "%s%.*s", used ? ", " : "",
                 (int)(item.size < room ? item.size : room), item.data);
}

static od_status read_tensor(od_model *model, const map_entry *entry, od_signature_tensor *out) {
  arena *memory = &model->decoder.memory;
  const char *name;
  *out = (od_signature_tensor){.struct_size = sizeof *out, .shape = od_shape_unknown()};
  OD_TRY(od_wire_check(entry->value, "a tensor's description"));
  OD_TRY(arena_name(memory, entry->key, &out->key));
  OD_TRY(arena_name(memory, od_wire_find(entry->value, OD_PB_TENSOR_INFO_NAME).bytes, &name));
  out->dtype = decode_dtype(od_wire_find(entry->value, OD_PB_TENSOR_INFO_DTYPE).number);
  const od_wire_reader shape = od_wire_find(entry->value, OD_PB_TENSOR_INFO_TENSOR_SHAPE);
  if (shape.field) OD_TRY(decode_shape(&model->decoder, shape.bytes, &out->shape));
  return *name ? od_graph_find_output(model->graph, name, &out->tensor) : OD_OK;
}

static od_status read_tensors(od_model *model, od_string signature, uint32_t field,
                              const od_signature_tensor *const **out_tensors, int64_t *out_count) {
  arena *memory = &model->decoder.memory;
  sorted_map map;
  OD_TRY(map_sort(memory, signature, field, &map));
  od_signature_tensor *tensors = arena_array(memory, map.count, sizeof *tensors);
  const od_signature_tensor **listed =
      arena_array(memory, map.count, sizeof(od_signature_tensor *));
  if (!tensors || !listed) return od_out_of_memory();
  for (int64_t i = 0; i < map.count; i++) {
    OD_TRY(read_tensor(model, &map.entries[i], &tensors[i]));
    listed[i] = &tensors[i];
  }
  *out_tensors = listed;
  *out_count = map.count;
  return OD_OK;
}

static od_status read_signature(od_model *model, od_string message, od_signature *out) {
  OD_TRY(od_wire_check(message, "it"));
  OD_TRY(read_tensors(model, message, OD_PB_SIGNATURE_DEF_INPUTS, &out->inputs, &out->input_count));
  return read_tensors(model, message, OD_PB_SIGNATURE_DEF_OUTPUTS, &out->outputs,
                      &out->output_count);
}

od_status signatures_read(od_model *model, od_string meta_graph) {
  arena *memory = &model->decoder.memory;
  sorted_map map;
  OD_TRY(map_sort(memory, meta_graph, OD_PB_META_GRAPH_SIGNATURE_DEF, &map));
  model->signatures = arena_array(memory, map.count, sizeof *model->signatures);
  if (!model->signatures) return od_out_of_memory();
  for (const map_entry *entry = map.entries; entry < map.entries + map.count; entry++) {
    od_signature signature = {.struct_size = sizeof signature};
    OD_TRY(arena_name(memory, entry->key, &signature.key));
    OD_TRY(as_invalid_file(od_status_prefix(read_signature(model, entry->value, &signature),
                                            "signature '%s'", signature.key)));
    if (text_is(entry->key, INITIALIZER_KEY)) {
      if (signature.output_count) model->initializer = signature.outputs[0]->tensor.operation;
    } else if (!text_is(entry->key, TRAINING_KEY)) {
      model->signatures[model->signature_count++] = signature;
    }
  }
  return OD_OK;
}

static od_status no_such_signature(const od_model *model, const char *key) {
  char keys[LIST_BYTES] = "";
  for (int64_t i = 0; i < model->signature_count; i++) {
    append_listed(keys, sizeof keys,
                  (od_string){model->signatures[i].key, strlen(model->signatures[i].key)});
  }
  return od_errorf(OD_NOT_FOUND, "the model has no signature '%s'; it has %s", key,
                   *keys ? keys : "none");
}

od_status signatures_choose(od_model *model, const char *key) {
  for (int64_t i = 0; i < model->signature_count; i++) {
    if (strcmp(model->signatures[i].key, key ? key : OD_DEFAULT_SIGNATURE) == 0) {
      model->chosen = &model->signatures[i];
    }
  }
  return model->chosen || !key ? OD_OK : no_such_signature(model, key);
}

int64_t od_model_signature_count(const od_model *model) { return model->signature_count; }

const od_signature *od_model_signature(const od_model *model, int64_t index) {
  return index >= 0 && index < model->signature_count ? &model->signatures[index] : NULL;
}

const od_signature *od_model_chosen_signature(const od_model *model) { return model->chosen; }

static od_status find_tensor(const od_model *model, bool is_input, const char *name,
                             od_output *out_output) {
  const od_signature *signature = model->chosen;
  const int64_t count = !signature ? 0
                        : is_input ? signature->input_count
                                   : signature->output_count;
  char keys[LIST_BYTES] = "";
  for (int64_t i = 0; i < count; i++) {
    const od_signature_tensor *each = (is_input ? signature->inputs : signature->outputs)[i];
    append_listed(keys, sizeof keys, (od_string){each->key, strlen(each->key)});
    if (strcmp(each->key, name) != 0) continue;
    *out_output = each->tensor;
    return each->tensor.operation
               ? OD_OK
               : od_errorf(OD_UNIMPLEMENTED, "'%s' is a sparse or composite tensor", name);
  }
  od_status status = od_graph_find_output(model->graph, name, out_output);
  if (!status || !model->signature_count || status->code == OD_RESOURCE_EXHAUSTED) return status;
  od_status_free(status);
  if (!signature) {
    return od_status_prefix(no_such_signature(model, OD_DEFAULT_SIGNATURE), "cannot find '%s'",
                            name);
  }
  return od_errorf(OD_NOT_FOUND, "the signature '%s' has no %s '%s'; it has %s", signature->key,
                   is_input ? "input" : "output", name, *keys ? keys : "none");
}

od_status od_model_find_input(const od_model *model, const char *name, od_output *out_output) {
  return find_tensor(model, true, name, out_output);
}

od_status od_model_find_output(const od_model *model, const char *name, od_output *out_output) {
  return find_tensor(model, false, name, out_output);
}
