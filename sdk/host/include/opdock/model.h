// For hosts: TensorFlow models as graphs. Link to libopdock_model as well as libopdock.
//
// A model is data: it can name no library to load and no file to write. Its operations are added
// unchecked, so those that a session prunes need no definition.
#ifndef OPDOCK_MODEL_H_
#define OPDOCK_MODEL_H_

#include "opdock/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

// Reads a binary GraphDef from memory into a new graph.
OD_EXPORT OD_MUST_USE od_status od_graphdef_import(od_context *context, const void *bytes,
                                                   uint64_t size, od_graph **out_graph);

// Writes the graph and its functions as a binary GraphDef: a new scalar string tensor.
OD_EXPORT OD_MUST_USE od_status od_graphdef_export(od_graph *graph, od_tensor **out_bytes);

// One thread at a time may use a model.
typedef struct od_model od_model;

typedef struct od_model_options {
  uint32_t struct_size;
} od_model_options;

// Reads a file that holds a binary GraphDef. An error names the path, and says what the file is if
// it is of another well-known kind. `options` may be null.
OD_EXPORT OD_MUST_USE od_status od_model_load(od_context *context, const char *path,
                                              const od_model_options *options,
                                              od_model **out_model);

// Sessions made from its graph stay valid. Accepts null.
OD_EXPORT void od_model_release(od_model *model);

// The model owns it.
OD_EXPORT od_graph *od_model_graph(const od_model *model);

// The tensor that a user's name stands for: "NAME:INDEX", or "NAME" for index 0.
OD_EXPORT OD_MUST_USE od_status od_model_find_input(const od_model *model, const char *name,
                                                    od_output *out_output);
OD_EXPORT OD_MUST_USE od_status od_model_find_output(const od_model *model, const char *name,
                                                     od_output *out_output);

#ifdef __cplusplus
}
#endif
#endif  // OPDOCK_MODEL_H_
