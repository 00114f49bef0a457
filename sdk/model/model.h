// The private definition of od_model.
#ifndef SDK_MODEL_MODEL_H_
#define SDK_MODEL_MODEL_H_

#include "opdock/model.h"
#include "sdk/model/tensor_proto.h"

// Protocol buffers' own limit.
#define MAX_MODEL_BYTES (UINT64_C(2) << 30)

struct od_model {
  od_graph *graph;
  od_signature *signatures;  // Sorted by key.
  int64_t signature_count;
  const od_signature *chosen;
  od_operation *initializer;  // Or null.
  proto_decoder decoder;      // Holds the signatures.
  char *kept_file;            // Holds `meta_graph`; or null.
  od_string meta_graph;
};

// Reads the folder into `model`, which starts as zeros.
OD_MUST_USE od_status saved_model_load(od_context *context, const char *folder,
                                       const od_model_options *options, od_model *model);

// Fills the model's signatures, and its initializer if one of them names that.
OD_MUST_USE od_status signatures_read(od_model *model, od_string meta_graph);

// Chooses the signature with this key; for null, "serving_default" if there is one.
OD_MUST_USE od_status signatures_choose(od_model *model, const char *key);

// Appends `item` to a list for an error message, whose length is limited.
void append_listed(char *list, size_t room, od_string item);

#endif  // SDK_MODEL_MODEL_H_
