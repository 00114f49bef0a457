// Builds an opdock graph from expressions such as OP(b, "Mul", x, OP(b, "Tanh", y)).
//
// The first error is kept in the builder. After it, every function does nothing and returns a term
// of unknown dtype and shape, so an expression needs no checks of its own.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_BUILDER_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_BUILDER_H_

#include "opdock/graph.h"
#include "opdock/sdk/dims.h"
#include "sdk/frameworks/onnxruntime/provider/name_map.h"

// Where a session's nodes are to run.
typedef struct target {
  od_context *context;
  od_stream *stream;
  const char *preferred_plugin;
  name_map facts;  // What the trial of the latest graph found, for compiling its groups.
} target;

// A tensor of the graph. It lives as long as the builder.
typedef struct term {
  od_dtype dtype;
  od_shape shape;
  // Null unless it is a constant. One that is read-only is in ONNX Runtime's memory.
  const od_tensor *value;
  // For an initializer: where the groups that read it keep the one copy that they share.
  const od_tensor **shared_copy;
  // It follows from shapes, constants and a few integers, so the core may compute it on the host.
  bool is_on_host;
  bool is_dequantized;
  od_output output;  // A constant or a deferred Transpose has no operation until one reads it.
  struct term *next_output;

  // A deferred Transpose of `source`: see layout.h.
  struct term *source;
  const int64_t *permutation;
  bool keeps_layout;
  struct term *transposes, *next_transpose;  // Those of this term that have been asked for.
  struct term *sizes;                        // Its shape, once that has been asked for.
} term;

typedef struct builder {
  target *target;
  od_graph *graph;
  arena memory;
  // The graph will never run. Each operation must have a kernel, and no weight is copied.
  bool is_trial;
  const char *scope;  // Operations are named after it.
  od_status error;
  term failed;
  bool has_state;
  bool has_requested_kernel;  // On trial: a third party's, a preferred or a pinned one was chosen.
  name_map kernel_origins;
} builder;

builder builder_begin(target *where, bool is_trial);
void builder_end(builder *b);

// Records `status` if it is the first error. Returns whether the builder is still without one.
bool succeeds(builder *b, od_status status);

// Records that a case is not implemented, and returns the failed term.
#define decline(b, ...) (succeeds(b, od_errorf(OD_UNIMPLEMENTED, __VA_ARGS__)), &(b)->failed)

// Hands over the error, if any, and lets the builder work again.
OD_MUST_USE od_status take_error(builder *b);

// Zeroed memory that lives as long as the builder. Null after an error.
void *builder_array(builder *b, int64_t count, size_t item_bytes);
#define NEW(b, type, count) ((type *)builder_array(b, count, sizeof(type)))

// A term with a copy of the shape, and nothing else.
term *new_term(builder *b, od_dtype dtype, od_shape shape);

term *placeholder(builder *b, od_dtype dtype, od_shape shape);

// Takes over the reference.
term *constant(builder *b, od_tensor *value);

term *integers(builder *b, od_dtype dtype, od_shape shape, const int64_t *values);

// A scalar of any real or boolean dtype.
term *number(builder *b, od_dtype dtype, double value);

static inline term *like(builder *b, const term *x, double value) {
  return number(b, x->dtype, value);
}

// An int64 scalar, and an int64 vector.
static inline term *integer(builder *b, int64_t value) {
  return integers(b, OD_INT64, od_shape_of(0, NULL), &value);
}

static inline term *vector(builder *b, int64_t count, const int64_t *values) {
  return integers(b, OD_INT64, od_shape_of(1, &count), values);
}

#define COUNT_OF(type, ...) ((int64_t)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#define VECTOR(b, ...) vector(b, COUNT_OF(int64_t, __VA_ARGS__), (int64_t[]){__VA_ARGS__})

typedef struct term_list {
  term *const *items;  // An optional input that is left out is null.
  int64_t count;
} term_list;

typedef struct attr_list {
  const od_attr *items;
  int64_t count;
} attr_list;

#define TERMS(...) ((term_list){(term *[]){__VA_ARGS__}, COUNT_OF(term *, __VA_ARGS__)})
#define ATTRS(...) ((attr_list){(od_attr[]){__VA_ARGS__}, COUNT_OF(od_attr, __VA_ARGS__)})
#define NO_ATTRS ((attr_list){NULL, 0})

// Adds an operation, and returns its first output. On constants it is computed at once instead, so
// that the graph holds a weight only in its final form.
term *emit(builder *b, const char *op, attr_list attrs, term_list inputs);

#define OP(b, op, ...) emit(b, op, NO_ATTRS, TERMS(__VA_ARGS__))
#define OP_WITH(b, op, attrs, ...) emit(b, op, attrs, TERMS(__VA_ARGS__))

// Another output of the operation that made `first`.
term *nth_output(builder *b, term *first, int64_t index);

// The term's place in the graph, to which this adds it if need be.
od_output output_of(builder *b, term *x);

// Whether the device itself has a kernel for the op when its attribute T is `dtype`.
bool has_kernel(builder *b, const char *op, od_dtype dtype);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_BUILDER_H_
