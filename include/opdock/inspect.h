// For hosts: what a context knows of plugins, devices, ops and kernels. All of it is thread-safe.
#ifndef OPDOCK_INSPECT_H_
#define OPDOCK_INSPECT_H_

#include "opdock/eager.h"

#ifdef __cplusplus
extern "C" {
#endif

// A snapshot that owns its items, and may outlive the context. The function that makes a list says
// what type its items are.
typedef struct od_list {
  uint32_t struct_size;
  int64_t count;
  const void *const *items;
} od_list;

// Accepts null.
OD_EXPORT void od_list_free(od_list *list);

// A later release may add states.
typedef int32_t od_load_state;
enum {
  OD_PLUGIN_DISCOVERED = 0,   // Not mapped yet.
  OD_PLUGIN_READY = 1,        // Loaded.
  OD_PLUGIN_UNAVAILABLE = 2,  // Sound, but this machine lacks what it needs.
  OD_PLUGIN_REFUSED = 3,
  OD_PLUGIN_UNLOADED = 4  // By the host.
};

typedef struct od_plugin_info {
  uint32_t struct_size;
  od_load_state state;
  const char *path;
  const char *name;     // "" if unknown.
  const char *version;  // "" if unknown.
  const char *reason;   // Why it is unavailable or refused; otherwise "".
  int64_t op_count;
  int64_t kernel_count;
  int64_t is_isolated;  // From release 1.1. It is loaded, in a worker process.
} od_plugin_info;

enum {
  OD_LIST_LOAD_ALL = 1  // First try to load every plugin, so that each state is final.
};

// Items are od_plugin_info, in the order of discovery.
OD_EXPORT OD_MUST_USE od_status od_context_list_plugins(od_context *context, uint32_t flags,
                                                        od_list **out_list);

// Items are od_device; the CPU is not among them. Loads the plugins that announce devices.
OD_EXPORT OD_MUST_USE od_status od_context_list_devices(od_context *context, od_list **out_list);

// Items are the names of the ops that are defined or announced, sorted.
OD_EXPORT OD_MUST_USE od_status od_context_list_ops(od_context *context, od_list **out_list);

// Loads a file as od_context_load_plugin does. Items are the names of the ops that it defines or
// has a kernel for, sorted.
OD_EXPORT OD_MUST_USE od_status od_context_list_plugin_ops(od_context *context, const char *path,
                                                           od_list **out_list);

// A later release may add kinds.
typedef int32_t od_size_term_kind;
enum {
  OD_SIZE_LITERAL = 1,  // `value`.
  OD_SIZE_NAME = 2,     // The schema's named size number `value`.
  OD_SIZE_ATTR = 3,     // The schema's int attribute number `value`.
  OD_SIZE_INPUT_DIM =
      4,  // Of the schema's input number `value`: `axis`, or from the end if negative.
  // These take the two values before them. Division and remainder round down, as Python's do.
  OD_SIZE_ADD = 5,
  OD_SIZE_SUBTRACT = 6,
  OD_SIZE_MULTIPLY = 7,
  OD_SIZE_DIVIDE = 8,
  OD_SIZE_REMAINDER = 9,
  OD_SIZE_MIN = 10,
  OD_SIZE_MAX = 11
};

typedef struct od_size_term {
  od_size_term_kind kind;
  int32_t axis;
  int64_t value;
} od_size_term;

// A size in a signature, as terms in postfix order. It has none if it is `?`, which is any size.
typedef struct od_size_expression {
  const char *text;
  const od_size_term *terms;
  int64_t term_count;
} od_size_expression;

// The shape that a signature gives an argument.
typedef struct od_shape_schema {
  uint32_t struct_size;
  int32_t ellipsis;  // How many of the axes come before its `...`; or -1 if it has none.
  const od_size_expression *axes;
  int64_t axis_count;
} od_shape_schema;

enum { OD_ARG_MUTABLE = 1, OD_ARG_OPTIONAL = 2 };

// An input or output. Its dtype is `dtype`, or else comes from the attribute `type_attr`; if that
// is a list of types, the argument is a list with one tensor for each.
typedef struct od_arg_schema {
  uint32_t struct_size;
  od_dtype dtype;
  const char *name;
  const char *type_attr;         // Or null.
  const char *count_attr;        // For a list of tensors of one dtype, its length; or null.
  const od_shape_schema *shape;  // Or null. Each tensor of a list has this shape.
  uint64_t flags;                // OD_ARG_*.
} od_arg_schema;

typedef struct od_attr_schema {
  uint32_t struct_size;
  od_attr_kind kind;
  const char *name;
  const od_attr *default_value;  // Null if it must be given or inferred.
  const od_attr *allowed;        // A list of the allowed types or strings; or null for any.
  const int64_t *minimum;        // Of an int, or of a list's length; or null.
} od_attr_schema;

typedef struct od_schema {
  uint32_t struct_size;
  uint32_t flags;  // As in od_op_def.
  uint32_t version;
  const char *name;
  const char *signature;
  const char *doc;
  const char *plugin;
  const od_arg_schema *const *inputs;
  int64_t input_count;
  const od_arg_schema *const *outputs;
  int64_t output_count;
  const od_attr_schema *const *attrs;
  int64_t attr_count;
  const char *gradient;  // As in od_op_def; or "".
  // The signature's named sizes. Each one's text is its name, and its terms compute it from the
  // inputs' dims, the attributes and the sizes before it. An output uses only sizes that come from
  // inputs which are neither optional nor lists.
  const od_size_expression *sizes;
  int64_t size_count;
} od_schema;

// Loads the plugin that defines the op, if need be. If none does, it gives the standard op
// "std.NAME", if there is one. The schema lives as long as the context.
OD_EXPORT OD_MUST_USE od_status od_context_find_op(od_context *context, const char *op,
                                                   const od_schema **out_schema);

// Reads `text` as a value of one of the op's attributes, written as a default is in a signature;
// a lone string needs no quotes. The one item is an od_attr.
OD_EXPORT OD_MUST_USE od_status od_schema_parse_attr(const od_schema *schema, const char *name,
                                                     const char *text, od_list **out_list);

// A callback that is told of each output in turn, on the calling thread. The shape is valid until
// it returns. If it returns an error, no more outputs are visited, and the call returns that error.
typedef od_status (*od_output_visitor)(void *user_data, int64_t index, od_tensor_spec output);

// Checks a call against the op's schema and runs its shape function, on as much as is known of the
// inputs. It needs no kernel.
OD_EXPORT OD_MUST_USE od_status od_infer(od_context *context, const od_op_call *call,
                                         const od_tensor_spec *inputs, int64_t input_count,
                                         od_output_visitor visit, void *user_data);

// What od_prepared_run would give for these inputs, so that a host can provide the outputs' memory.
// A size that only the kernel can tell is unknown.
OD_EXPORT OD_MUST_USE od_status od_prepared_infer(od_prepared *prepared,
                                                  const od_tensor *const *inputs,
                                                  od_output_visitor visit, void *user_data);

// A kernel entry: one entry of the factory table.
typedef struct od_kernel_info {
  uint32_t struct_size;
  int32_t priority;
  const char *plugin;
  const char *device;
  const char *constraints;  // These three may be "".
  const char *label;
  const char *cpu_features;
  const od_attr *allowed_types;  // The constraints: for each attribute, a list of its dtypes.
  int64_t allowed_type_count;
  const char *rejection;  // From od_context_explain: why it was passed over; null if it is chosen.
  const char *summary;    // All of that in one line, as errors give it.
} od_kernel_info;

// Items are od_kernel_info, in the order that they are tried. No kernel's plugin is mapped.
OD_EXPORT OD_MUST_USE od_status od_context_list_kernels(od_context *context, const char *op,
                                                        od_list **out_list);

// The same list, with the verdict on each entry for `call`. At most one is chosen. If the call
// gives enough attributes, Create_fns are run, so that those which decline are shown. A type
// attribute that is left out, and has no default, rejects no entry.
OD_EXPORT OD_MUST_USE od_status od_context_explain(od_context *context, const od_op_call *call,
                                                   od_list **out_list);

// The same for a call with these inputs, whose shapes a lock may go by.
OD_EXPORT OD_MUST_USE od_status od_context_explain_inputs(od_context *context,
                                                          const od_op_call *call,
                                                          const od_tensor_spec *inputs,
                                                          int64_t input_count, od_list **out_list);

#ifdef __cplusplus
}
#endif
#endif  // OPDOCK_INSPECT_H_
