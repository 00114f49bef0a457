#include "plugins/cpu/common/matmul_integer.h"

#include "opdock/fusion.h"

enum { INPUT_A_POINTS = 2, INPUT_B_POINTS, FIRST_TERM };

typedef struct integer_kernel {
  const integer_routines *routines;
  const lowp_routines *products;
  packed_weight packed_b;
  int term_count;  // These two are as in integer_output.
  unary_row_fn activation;
} integer_kernel;

static uint8_t flip_of_b(od_dtype dtype) { return dtype == OD_UINT8 ? 0x80 : 0; }

static bool are_small(const od_tensor *weights) {
  const uint8_t *bytes = weights->data, flip = flip_of_b(weights->dtype);
  for (int64_t i = 0; i < weights->count; i++) {
    if ((uint8_t)((bytes[i] ^ flip) + SMALL_WEIGHT) > 2 * SMALL_WEIGHT) return false;
  }
  return true;
}

static od_status new_kernel(integer_kernel kernel, od_node *node, void **out_kernel) {
  OD_TRY(lowp_pack_constant(kernel.routines->products, node, false,
                            flip_of_b(node->input_dtypes[1]), &kernel.packed_b));
  const lowp_routines *small = kernel.routines->small_products;
  kernel.products = small && kernel.packed_b.data && are_small(od_node_input_value(node, 1))
                        ? small
                        : kernel.routines->products;
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

od_status matmul_integer_create(void *user_data, od_node *node, void **out_kernel) {
  return new_kernel((integer_kernel){.routines = user_data}, node, out_kernel);
}

// With no more elements at the end than in the product, no term has enlarged it.
static od_status read_terms(const od_compute *call, integer_output *output) {
  const od_matmul *plan = &output->product->plan;
  const int64_t count = od_matmul_count(plan);
  bool fits = plan->depth && call->outputs[0]->count == count;
  for (int i = 0; fits && i < output->term_count; i++) {
    const od_tensor *term = call->inputs[FIRST_TERM + i];
    const int64_t columns = term->rank ? term->dims[term->rank - 1] : 1;
    output->terms[i] = (float_term){term->data, term->count > columns, columns > 1};
    fits = term->count == columns || term->count / columns == count / plan->columns;
  }
  return fits ? OD_OK : od_errorf(OD_UNIMPLEMENTED, "it is empty, or a term broadcasts otherwise");
}

// Symmetric quantisation gives zero points that are all zero, and they need no work.
static const od_tensor *unless_zero(const od_tensor *points) {
  if (!points || !points->count) return NULL;
  const uint8_t *bytes = points->data;
  return *bytes || memcmp(bytes, bytes + 1, (size_t)points->count - 1) != 0 ? points : NULL;
}

od_status matmul_integer_compute(void *kernel, od_compute *call) {
  const integer_kernel *self = kernel;
  lowp_product product;
  OD_TRY(lowp_plan_call(self->products, (od_matmul_attrs){0}, call, &product));
  integer_output output = {.product = &product,
                           .a_points = unless_zero(call->inputs[INPUT_A_POINTS]),
                           .b_points = unless_zero(call->inputs[INPUT_B_POINTS]),
                           .term_count = self->term_count,
                           .activation = self->activation};
  if (self->term_count) OD_TRY(read_terms(call, &output));
  if (!product.plan.depth) return call->host->tensor_zero(call->outputs[0]);
  product.a.flip = call->inputs[0]->dtype == OD_INT8 ? 0x80 : 0;
  product.b.flip = flip_of_b(call->inputs[1]->dtype);
  product.packed_b = self->packed_b.data;
  product.needs_column_sums = output.a_points || product.a.flip;
  product.store = self->routines->store;
  product.context = &output;
  return lowp_multiply(call, &product);
}

typedef struct integer_match {
  od_fusion *fusion;
  od_node *nodes[INTEGER_MOST_TERMS + 3];
  int64_t node_count;
  od_tensor_id inputs[FIRST_TERM + INTEGER_MOST_TERMS];
  int term_count;
  od_tensor_id output;
} integer_match;

// Adds the only reader of the match's output, if it is such an op and gives float32; or is null.
static od_node *take(integer_match *match, const char *op) {
  od_fusion *fusion = match->fusion;
  od_node *reader = od_fusion_reader(fusion, match->output, 0);
  if (od_fusion_reader_count(fusion, match->output) != 1 || !reader ||
      strcmp(reader->op, op) != 0 || reader->output_dtypes[0] != OD_FLOAT32) {
    return NULL;
  }
  if (reader->input_count == 2) {
    const int other = od_fusion_input(fusion, reader, 0) == match->output;
    match->inputs[FIRST_TERM + match->term_count++] = od_fusion_input(fusion, reader, other);
  }
  match->nodes[match->node_count++] = reader;
  match->output = od_fusion_output(fusion, reader, 0);
  return reader;
}

od_status matmul_integer_fuse(void *user_data, od_fusion *fusion) {
  od_node *anchor = fusion->anchor;
  integer_match match = {fusion, {anchor}, 1, .output = od_fusion_output(fusion, anchor, 0)};
  for (int i = 0; i < FIRST_TERM; i++) match.inputs[i] = od_fusion_input(fusion, anchor, i);
  if (!take(&match, "Cast") || !take(&match, "Mul")) return OD_OK;
  while (match.term_count < INTEGER_MOST_TERMS && (take(&match, "AddV2") || take(&match, "Add")))
    continue;
  const integer_routines *routines = user_data;
  integer_kernel fused = {.routines = routines, .term_count = match.term_count};
  od_node *gelu = take(&match, "std.Gelu");
  if (gelu) fused.activation = gelu_is_approximate(gelu) ? routines->gelu_by_tanh : routines->gelu;
  void *kernel;
  OD_TRY(new_kernel(fused, anchor, &kernel));
  return od_fusion_claim(fusion, &(od_group){.struct_size = sizeof(od_group),
                                             .nodes = match.nodes,
                                             .node_count = match.node_count,
                                             .inputs = match.inputs,
                                             .input_count = FIRST_TERM + match.term_count,
                                             .outputs = &match.output,
                                             .output_count = 1,
                                             .compute = matmul_integer_compute,
                                             .kernel = kernel,
                                             .destroy = free,
                                             .flags = OD_KERNEL_CONCURRENT});
}
