// A node that is being translated, as its op's translator sees it.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_SITE_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_SITE_H_

#include "sdk/frameworks/onnxruntime/provider/algebra.h"
#include "sdk/frameworks/onnxruntime/provider/onnx_graph.h"

// A site has room for at least this many inputs and outputs, whatever its node names.
enum { SITE_LEAST_ARGUMENTS = 8 };

typedef struct site {
  builder *builder;
  onnx_node *node;
  const struct op_rule *rule;
  term **inputs;   // One that is left out is null.
  term **outputs;  // The translator sets those after the first.
} site;

// Returns the node's first output. It must read each attribute that it implements, since a node
// that has any other is declined.
typedef term *(*translator)(builder *b, site *at);

enum {
  // The translator gets its inputs in their common layout, and need not know which that is.
  RULE_ELEMENTWISE = 1,
  RULE_ANY_LAYOUT = 2,  // The translator itself keeps the layout of its first input.
  RULE_WINDOW = 4,      // It wants the channels of its first input last.
  RULE_HEAVY = 8,       // It is worth claiming for its own sake.
  RULE_WIDENS = 16,     // It takes several steps, so 16-bit floats are computed in float32.
  RULE_MICROSOFT = 32   // It is of the domain com.microsoft.
};

typedef struct op_rule {
  const char *op;
  // The first and the last change of the op that are implemented, as the opsets that made them.
  int first_version, last_version;
  uint32_t flags;
  translator translate;
  const char *primitive;  // For a translator that serves several ops.
} op_rule;

// Each file of ops/ has a table, which ends with zeros.
extern const op_rule elementwise_rules[], indexing_rules[], normalization_rules[], padding_rules[],
    product_rules[], quantization_rules[], reduction_rules[], reshaping_rules[], resize_rules[],
    transformer_rules[], window_rules[];

// For the domain "opdock".
extern const op_rule plugin_op_rule;

static inline term_list inputs_of(const site *at) {
  return (term_list){at->inputs, at->node->input_count};
}

static inline bool wants_output(const site *at, int64_t index) {
  return index < at->node->output_count && at->node->outputs[index];
}

// The dtype that ONNX Runtime has found for an output.
static inline od_dtype output_dtype(const site *at, int64_t index) {
  return wants_output(at, index) ? at->node->outputs[index]->dtype : OD_DTYPE_UNKNOWN;
}

// These read an attribute, or give the default if the node lacks it.
int64_t int_attr(site *at, const char *name, int64_t otherwise);
double float_attr(site *at, const char *name, double otherwise);
const char *text_attr(site *at, const char *name, const char *otherwise);
od_dims ints_attr(site *at, const char *name);  // An unknown rank by default.
term *tensor_attr(site *at, const char *name);  // Null by default.

static inline bool attr_is(site *at, const char *name, const char *value) {
  return strcmp(text_attr(at, name, ""), value) == 0;
}

// A list that older opsets give as an attribute, and newer ones as an input. Null if there is none.
term *ints_operand(site *at, const char *name, int64_t input);

// Declines the node for the value of an attribute.
term *decline_attr(site *at, const char *name);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_SITE_H_
