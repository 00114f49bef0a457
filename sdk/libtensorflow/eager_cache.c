// Eager calls whose plans or kernels are kept by their context.
#include <inttypes.h>
#include <stdatomic.h>

#include "opdock/session.h"
#include "sdk/libtensorflow/eager.h"
#include "sdk/libtensorflow/graph_copy.h"
#include "sdk/libtensorflow/runtime.h"
#include "sdk/model/attr_export.h"
#include "sdk/model/session_state.h"

// A call is not cached if its attributes are large, as a constant's may be. But a call that has a
// stateful op is always cached, and never evicted, because its kernels hold the state.
enum { MAX_CACHED_CALLS = 256, MAX_STATEFUL_CALLS = 4096, MAX_KEY_BYTES = 4096 };
enum { KEY_OP = 1, KEY_STREAM, KEY_DTYPE, KEY_ATTR };

typedef struct cached_call {
  atomic_long references;  // The context's, and one for each run.
  od_wire_writer key;
  od_session *session;  // One of these two is set.
  od_prepared *prepared;
  int64_t output_count;
  struct cached_call *next;
} cached_call;

static void release_call(cached_call *call) {
  if (atomic_fetch_sub(&call->references, 1) != 1) return;
  od_session_release(call->session);
  od_prepared_release(call->prepared);
  free(call->key.data);
  free(call);
}

static void evict_from(cached_call **link) {
  while (*link) {
    cached_call *forgotten = *link;
    *link = forgotten->next;
    release_call(forgotten);
  }
}

static od_string key_of(const cached_call *call) {
  return (od_string){call->key.data, call->key.size};
}

void evict_all_calls(TFE_Context *context) {
  evict_from(&context->cached_calls);
  evict_from(&context->stateful_calls);
}

// Whether the function is the call's op, or may be named by one of its attributes.
static bool names_function(const cached_call *call, od_string name) {
  for (od_wire_reader each = od_wire_open(key_of(call)); od_wire_next(&each);) {
    if (each.field == KEY_OP && same_bytes(each.bytes, name)) return true;
    if (each.field == KEY_ATTR && memmem(each.bytes.data, each.bytes.size, name.data, name.size))
      return true;
  }
  return false;
}

void evict_calls_of(TFE_Context *context, const char *function) {
  evict_from(&context->cached_calls);
  for (cached_call **link = &context->stateful_calls; *link;) {
    cached_call *each = *link;
    if (names_function(each, text_bytes(function))) {
      *link = each->next;
      release_call(each);
    } else {
      link = &each->next;
    }
  }
}

static od_status write_key(od_wire_writer *key, const od_op_call *call,
                           const od_tensor *const *inputs, int64_t input_count) {
  od_wire_put_text(key, KEY_OP, call->op);
  od_wire_put_number(key, KEY_STREAM, OD_WIRE_64, (uintptr_t)call->stream);
  for (int64_t i = 0; i < input_count; i++)
    od_wire_put_number(key, KEY_DTYPE, OD_WIRE_VARINT, (uint64_t)inputs[i]->dtype);
  for (int64_t i = 0; i < call->attr_count; i++) OD_TRY(put_attr(key, KEY_ATTR, &call->attrs[i]));
  od_string unused;
  return od_wire_finish(key, &unused);
}

// The operation is named after its op, which is how a kernel knows that a call is eager.
static od_status plan_call(const TFE_Context *context, od_graph *graph, arena *memory,
                           const od_op_call *call, const od_tensor *const *inputs,
                           int64_t input_count, cached_call *made) {
  od_output *feeds = arena_array(memory, input_count, sizeof *feeds);
  if (!feeds) return od_out_of_memory();
  for (int64_t i = 0; i < input_count; i++) {
    const od_tensor_spec any_shape = {inputs[i]->dtype, od_shape_unknown(), NULL};
    OD_TRY(add_placeholder(graph, any_shape, &feeds[i]));
  }
  const od_operation_def def = {sizeof def, 0,           call->op,    call->op,
                                feeds,      input_count, call->attrs, call->attr_count};
  od_operation *operation;
  OD_TRY(add_operation_or_call(graph, def, &operation));
  OD_TRY(od_graph_output_count(graph, operation, &made->output_count));
  od_output *fetches = arena_array(memory, made->output_count, sizeof *fetches);
  if (!fetches) return od_out_of_memory();
  for (int64_t i = 0; i < made->output_count; i++) fetches[i] = (od_output){operation, i};
  const od_session_options options = {.struct_size = sizeof options,
                                      .flags = OD_SESSION_KEEP_ON_DEVICE,
                                      .feeds = feeds,
                                      .feed_count = input_count,
                                      .fetches = fetches,
                                      .fetch_count = made->output_count,
                                      .targets = &operation,
                                      .target_count = 1,
                                      .stream = call->stream,
                                      .store = context->store};
  return od_session_create(graph, &options, &made->session);
}

static bool may_call_functions(const TFE_Context *context, const od_op_call *call) {
  for (int64_t i = 0; i < call->attr_count; i++) {
    if ((call->attrs[i].kind & ~OD_ATTR_LIST) == OD_ATTR_FUNCTION) return true;
  }
  return function_list_find(&context->functions, call->op) >= 0;
}

// Finds an equal call, and moves it to the front of the list. If there is none, it returns null and
// the list's length.
static cached_call *find_cached(cached_call **list, const cached_call *wanted, int *out_count) {
  *out_count = 0;
  for (cached_call **link = list; *link; link = &(*link)->next, ++*out_count) {
    cached_call *each = *link;
    if (!same_bytes(key_of(each), key_of(wanted))) continue;
    *link = each->next;
    each->next = *list;
    return *list = each;
  }
  return NULL;
}

static void keep(cached_call **list, cached_call *call) {
  atomic_fetch_add(&call->references, 1);
  call->next = *list;
  *list = call;
}

static od_status make_session(TFE_Context *context, const od_op_call *call,
                              const od_tensor *const *inputs, int64_t input_count,
                              cached_call *made, bool *out_has_state) {
  od_graph *graph;
  OD_TRY(functions_to_graph(context->functions.items,
                            may_call_functions(context, call) ? context->functions.count : 0,
                            &graph));
  arena memory = {0};
  od_status status = plan_call(context, graph, &memory, call, inputs, input_count, made);
  arena_free(&memory);
  od_graph_release(graph);
  return status ? status : session_has_state(context->core, made->session, out_has_state);
}

static od_status make_prepared(TFE_Context *context, const od_op_call *call,
                               const od_tensor *const *inputs, int64_t input_count,
                               cached_call *made, bool *out_has_state) {
  const od_schema *schema;
  OD_TRY(runtime_find_op(call->op, &schema));
  *out_has_state = schema->flags & OD_OP_STATEFUL;
  od_tensor_spec *specs = calloc((size_t)input_count + 1, sizeof *specs);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < input_count; i++) {
    specs[i] = (od_tensor_spec){inputs[i]->dtype, od_shape_unknown(), NULL};
  }
  od_status status = od_prepare(context->core, call, specs, input_count, &made->prepared);
  free(specs);
  if (!status) made->output_count = od_prepared_output_count(made->prepared);
  return status;
}

// Plans `*chosen`, whose key is set, or replaces it with an equal call that is already planned.
static od_status find_or_plan(TFE_Context *context, const od_op_call *call, call_form form,
                              const od_tensor *const *inputs, int64_t input_count,
                              cached_call **chosen) {
  int count, stateful_count;
  cached_call *fresh = *chosen, *found = find_cached(&context->cached_calls, fresh, &count);
  if (!found) found = find_cached(&context->stateful_calls, fresh, &stateful_count);
  if (found) {
    *chosen = found;
    atomic_fetch_add(&found->references, 1);
    release_call(fresh);
    return OD_OK;
  }
  bool has_state = false;
  OD_TRY((form == AS_GRAPH ? make_session : make_prepared)(context, call, inputs, input_count,
                                                           fresh, &has_state));
  if (has_state && stateful_count == MAX_STATEFUL_CALLS) {
    return od_errorf(OD_RESOURCE_EXHAUSTED,
                     "%s: the context already keeps the state of %d calls; clear its caches",
                     call->op, MAX_STATEFUL_CALLS);
  }
  if (has_state) {
    keep(&context->stateful_calls, fresh);
  } else if (fresh->key.size <= MAX_KEY_BYTES) {
    keep(&context->cached_calls, fresh);
    cached_call **link = &context->cached_calls;
    for (int i = 0; i <= count && i < MAX_CACHED_CALLS; i++) link = &(*link)->next;
    evict_from(link);
  }
  return OD_OK;
}

od_status run_cached(TFE_Context *context, const od_op_call *call, call_form form,
                     const od_tensor *const *inputs, int64_t input_count, od_tensor **outputs,
                     int64_t *output_count) {
  cached_call *chosen = calloc(1, sizeof *chosen);
  if (!chosen) return od_out_of_memory();
  atomic_init(&chosen->references, 1);
  od_status status = write_key(&chosen->key, call, inputs, input_count);
  if (!status) status = od_lock_acquire(&context->lock);
  if (!status) {
    status = find_or_plan(context, call, form, inputs, input_count, &chosen);
    od_lock_release(&context->lock);
  }
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): an eviction leaves this function's reference.
  if (!status && chosen->output_count > *output_count) {
    status =
        od_errorf(OD_OUT_OF_RANGE, "%s has %" PRId64 " outputs, but there is room for %" PRId64,
                  call->op, chosen->output_count, *output_count);
  }
  *output_count = chosen->output_count;
  if (!status) {
    for (int64_t i = 0; i < chosen->output_count; i++) outputs[i] = NULL;
    status = chosen->session ? od_session_run(chosen->session, NULL, inputs, outputs)
                             : od_prepared_run(chosen->prepared, inputs, outputs);
  }
  release_call(chosen);
  return status;
}
