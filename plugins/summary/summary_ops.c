// The ops that give a serialised Summary. Fields go in the order of their numbers, as protobuf
// writes them, so the bytes are TensorFlow's.
#include <inttypes.h>

#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/state.h"
#include "plugins/summary/histogram.h"
#include "plugins/summary/messages.h"

typedef od_status (*summary_maker)(const void *kernel, od_compute *call, od_wire_writer *summary);

// The output's bytes must outlive this function, until the core copies them.
static od_status output_summary(summary_maker make, const void *kernel, od_compute *call) {
  od_wire_writer summary = {0};
  od_string bytes;
  void *kept;
  od_status status = make(kernel, call, &summary);
  if (!status) status = od_wire_finish(&summary, &bytes);
  if (!status) status = od_compute_scratch(call, bytes.size + 1, &kept);
  if (!status) {
    *(od_string *)call->outputs[0]->data =
        (od_string){memcpy(kept, bytes.data, bytes.size), bytes.size};
  }
  free(summary.data);
  return status;
}

// Defines the compute function compute_MAKER.
#define DEFINE_COMPUTE(maker)                                        \
  static od_status compute_##maker(void *kernel, od_compute *call) { \
    return output_summary(maker, kernel, call);                      \
  }

static od_status one_string(void *user_data, od_node *node) {
  (void)user_data;
  return od_node_set_output_shape(node, 0, od_shape_of(0, NULL));
}

static od_status keep_node_name(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  return od_kernel_from_state(node->name, strlen(node->name) + 1, out_kernel);
}

static od_status named_tensor(const void *node_name, od_compute *call, od_wire_writer *summary) {
  const uint64_t value = od_wire_begin(summary, OD_PB_SUMMARY_VALUE);
  od_wire_put_text(summary, OD_PB_SUMMARY_VALUE_NODE_NAME, node_name);
  OD_TRY(od_wire_put_tensor(summary, OD_PB_SUMMARY_VALUE_TENSOR, call->inputs[0]));
  od_wire_end(summary, value);
  return OD_OK;
}
DEFINE_COMPUTE(named_tensor)

OD_OP("TensorSummary",
      "(tensor: T; T: type, description: string = '', labels: list(string) = [],"
      " display_name: string = '') -> (summary: string)",
      .shape = one_string,
      .doc = "A summary of a tensor, under the node's name. The attributes stay in the graph.");
HOST_KERNEL("TensorSummary", .compute = compute_named_tensor, .create = keep_node_name,
            .destroy = free, .host_memory = "tensor");

static od_status tagged_tensor_shape(void *user_data, od_node *node) {
  OD_TRY(require_scalar(node, 0, "the tag"));
  OD_TRY(require_scalar(node, 2, "the metadata"));
  return one_string(user_data, node);
}

// If the metadata is damaged, TensorFlow keeps the fields that it could read, and so does this.
static od_string whole_fields(od_string message) {
  uint64_t size = 0;
  for (od_wire_reader reader = od_wire_open(message); od_wire_next(&reader);) {
    size = message.size - reader.rest.size;
  }
  return (od_string){message.data, size};
}

static od_status tagged_tensor(const void *kernel, od_compute *call, od_wire_writer *summary) {
  (void)kernel;
  const uint64_t value = od_wire_begin(summary, OD_PB_SUMMARY_VALUE);
  od_wire_put_nonempty(summary, OD_PB_SUMMARY_VALUE_TAG, string_input(call, 0));
  OD_TRY(od_wire_put_tensor(summary, OD_PB_SUMMARY_VALUE_TENSOR, call->inputs[1]));
  od_wire_put_bytes(summary, OD_PB_SUMMARY_VALUE_METADATA, whole_fields(string_input(call, 2)));
  od_wire_end(summary, value);
  return OD_OK;
}
DEFINE_COMPUTE(tagged_tensor)

OD_OP("TensorSummaryV2",
      "(tag: string, tensor: T, serialized_summary_metadata: string; T: type) -> (summary: string)",
      .shape = tagged_tensor_shape, .doc = "A summary of a tensor, with a tag and metadata.");
HOST_KERNEL("TensorSummaryV2", .compute = compute_tagged_tensor, .host_memory = "tensor");

static od_status scalars_shape(void *user_data, od_node *node) {
  od_dims shape;
  OD_TRY(od_dims_from_shape(od_node_input_shape(node, 0), &shape));
  OD_TRY(od_dims_merge(&shape, od_node_input_shape(node, 1), "the shapes of tags and values"));
  return one_string(user_data, node);
}

// A 64-bit integer is converted directly, because going through a double would round it twice.
static float float_element(const od_tensor *values, int64_t index) {
  if (values->dtype == OD_INT64) return (float)((const int64_t *)values->data)[index];
  if (values->dtype == OD_UINT64) return (float)((const uint64_t *)values->data)[index];
  return (float)od_tensor_real(values, index);
}

static od_status scalars(const void *kernel, od_compute *call, od_wire_writer *summary) {
  (void)kernel;
  const od_string *tags = call->inputs[0]->data;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    const uint64_t value = od_wire_begin(summary, OD_PB_SUMMARY_VALUE);
    od_wire_put_nonempty(summary, OD_PB_SUMMARY_VALUE_TAG, tags[i]);
    od_wire_put_number(summary, OD_PB_SUMMARY_VALUE_SIMPLE_VALUE, OD_WIRE_32,
                       od_wire_float_bits(float_element(call->inputs[1], i)));
    od_wire_end(summary, value);
  }
  return OD_OK;
}
DEFINE_COMPUTE(scalars)

OD_OP("ScalarSummary", "(tags: string, values: T; T: real) -> (summary: string)",
      .shape = scalars_shape, .doc = "A summary of numbers, each with its tag.");
HOST_KERNEL("ScalarSummary", .compute = compute_scalars, .host_memory = "values");

static od_status histogram_shape(void *user_data, od_node *node) {
  OD_TRY(require_scalar(node, 0, "the tag"));
  return one_string(user_data, node);
}

static od_status create_limits(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data, (void)node;
  *out_kernel = malloc(sizeof(bucket_limits));
  if (!*out_kernel) return od_out_of_memory();
  bucket_limits_init(*out_kernel);
  return OD_OK;
}

static od_status histogram(const void *limits, od_compute *call, od_wire_writer *summary) {
  const od_string tag = string_input(call, 0);
  const uint64_t value = od_wire_begin(summary, OD_PB_SUMMARY_VALUE);
  od_wire_put_nonempty(summary, OD_PB_SUMMARY_VALUE_TAG, tag);
  OD_TRY(
      od_status_prefix(put_histogram(summary, OD_PB_SUMMARY_VALUE_HISTO, limits, call->inputs[1]),
                       "the histogram '%.*s'", shown_size(tag), tag.data));
  od_wire_end(summary, value);
  return OD_OK;
}
DEFINE_COMPUTE(histogram)

OD_OP("HistogramSummary", "(tag: string, values: T; T: real = float32) -> (summary: string)",
      .shape = histogram_shape, .doc = "A summary of how finite numbers are distributed.");
HOST_KERNEL("HistogramSummary", .compute = compute_histogram, .create = create_limits,
            .destroy = free, .host_memory = "values");

static int compare_tags(const void *a, const void *b) {
  const od_string *left = a, *right = b;
  if (left->size != right->size) return left->size < right->size ? -1 : 1;
  return memcmp(left->data, right->data, left->size);
}

// TensorSummary's values have no tag, and never clash.
static od_status check_tags_differ(od_compute *call, od_string summary) {
  void *memory;
  const uint64_t most = (uint64_t)od_wire_count(summary, OD_PB_SUMMARY_VALUE);
  OD_TRY(od_compute_scratch(call, (most + 1) * sizeof(od_string), &memory));
  od_string *tags = memory;
  size_t count = 0;
  for (od_wire_reader value = od_wire_open(summary);
       od_wire_next_of(&value, OD_PB_SUMMARY_VALUE);) {
    tags[count] = od_wire_find(value.bytes, OD_PB_SUMMARY_VALUE_TAG).bytes;
    count += tags[count].size != 0;
  }
  qsort(tags, count, sizeof *tags, compare_tags);
  for (size_t i = 1; i < count; i++) {
    if (compare_tags(&tags[i - 1], &tags[i]) != 0) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "the tag '%.*s' is in more than one value",
                     shown_size(tags[i]), tags[i].data);
  }
  return OD_OK;
}

static od_status merged(const void *kernel, od_compute *call, od_wire_writer *summary) {
  (void)kernel;
  for (int64_t input = 0; input < call->input_count; input++) {
    const od_string *parts = call->inputs[input]->data;
    for (int64_t i = 0; i < call->inputs[input]->count; i++) {
      OD_TRY(od_status_prefix(check_summary(parts[i]), "input %" PRId64, input));
      for (od_wire_reader value = od_wire_open(parts[i]);
           od_wire_next_of(&value, OD_PB_SUMMARY_VALUE);) {
        if (value.type == OD_WIRE_BYTES)
          od_wire_put_bytes(summary, OD_PB_SUMMARY_VALUE, value.bytes);
      }
    }
  }
  od_string bytes;
  OD_TRY(od_wire_finish(summary, &bytes));
  return check_tags_differ(call, bytes);
}
DEFINE_COMPUTE(merged)

OD_OP("MergeSummary", "(inputs: N * string; N: int >= 1) -> (summary: string)", .shape = one_string,
      .doc = "One summary with the values of several. Their tags must differ.");
HOST_KERNEL("MergeSummary", .compute = compute_merged);
