#include "plugins/gpu_common/einsum.h"

#include <ctype.h>

#include "opdock/sdk/einsum.h"

// What a label is to the product of input 0 by input 1.
typedef enum role { ROLE_BATCH, ROLE_ROW, ROLE_COLUMN, ROLE_DEPTH, ROLE_COUNT } role;

// A batch of dense matrices.
typedef struct arrangement {
  role down, across;
} arrangement;

static bool lacks(const char *begin, const char *end, char label) {
  return !memchr(begin, label, (size_t)(end - begin));
}

od_status gpu_einsum_read(od_node *node, gpu_einsum *out) {
  const char *equation = od_node_string(node, "equation"), *arrow = strstr(equation, "->");
  if (!arrow || strlen(equation) >= sizeof out->equation)
    return od_errorf(OD_UNIMPLEMENTED, "the equation is too long, or has no output");
  const char *comma = strchr(equation, ',');
  if (!comma || comma > arrow) comma = arrow;
  for (const char *label = equation; label < arrow; label++) {
    if (!isalpha((unsigned char)*label) || strchr(arrow, *label)) continue;
    if (lacks(equation, comma, *label) || lacks(comma, arrow, *label))
      return od_errorf(OD_UNIMPLEMENTED, "the label %c is summed in one input alone", *label);
  }
  memcpy(out->equation, equation, strlen(equation) + 1);
  return OD_OK;
}

static role role_of(const od_einsum_label *label) {
  if (!label->is_in[OD_EINSUM_OUTPUT]) return ROLE_DEPTH;
  if (!label->is_in[1]) return ROLE_ROW;
  return label->is_in[0] ? ROLE_BATCH : ROLE_COLUMN;
}

static int64_t size_of(const od_einsum *plan, role wanted) {
  int64_t size = 1;
  for (int64_t i = 0; i < plan->label_count; i++) {
    if (role_of(&plan->labels[i]) == wanted) size *= plan->labels[i].size;
  }
  return size;
}

// Plans the copy of an operand into the arrangement. Returns whether it lies that way already.
static bool plan_copy(const od_einsum *plan, int operand, arrangement matrices, od_copy_plan *out) {
  const role order[] = {ROLE_BATCH, matrices.down, matrices.across};
  int64_t stride = size_of(plan, order[0]) * size_of(plan, order[1]) * size_of(plan, order[2]);
  od_copy_plan_init(out, 0, 0);
  for (size_t axis = 0; axis < sizeof order / sizeof *order; axis++) {
    for (const od_einsum_label *label = plan->labels; label < plan->labels + plan->label_count;
         label++) {
      if (role_of(label) != order[axis]) continue;
      stride /= label->size;
      od_copy_plan_append(out, label->size, label->strides[operand], stride);
    }
  }
  const od_loops *loops = &out->loops;
  return loops->count == 1 || (loops->rank == 1 && loops->strides[0][OD_COPY_SOURCE] == 1);
}

static bool lies_as(const od_einsum *plan, int operand, role down, role across) {
  od_copy_plan unused;
  return plan_copy(plan, operand, (arrangement){down, across}, &unused);
}

static bool is_dense_layer(const od_einsum *plan) {
  return size_of(plan, ROLE_BATCH) == 1 && lies_as(plan, OD_EINSUM_OUTPUT, ROLE_ROW, ROLE_COLUMN);
}

// Every count is known, and none is zero.
static bool are_modest(const od_shape *shapes, int count) {
  for (int i = 0; i < count; i++) {
    int64_t elements = 0;
    od_status_free(od_shape_count(shapes[i], &elements));
    if (elements < 1 || elements > INT32_MAX) return false;
  }
  return true;
}

int64_t gpu_einsum_channels(od_node *node) {
  if (node->input_count != 2) return OD_UNKNOWN_DIM;
  const char *equation = od_node_string(node, "equation");
  od_dims rows = {0}, output = {0};
  od_einsum plan;
  od_status flaw = od_dims_from_shape(od_node_input_shape(node, 0), &rows);
  // Any size above one stands for those that are not known yet. Each call is checked again.
  for (int64_t axis = 0; axis < rows.rank; axis++) {
    if (rows.dims[axis] < 0) rows.dims[axis] = 2;
  }
  od_shape shapes[3] = {od_dims_shape(&rows), od_node_input_shape(node, 1)};
  if (!flaw) flaw = od_einsum_shape(equation, shapes, 2, &output);
  shapes[OD_EINSUM_OUTPUT] = od_dims_shape(&output);
  const bool is_known = !flaw && are_modest(shapes, 3);
  if (is_known) flaw = od_einsum_plan(equation, shapes, 2, &plan);
  const bool fits = is_known && !flaw && is_dense_layer(&plan);
  od_status_free(flaw);
  return fits ? size_of(&plan, ROLE_COLUMN) : OD_UNKNOWN_DIM;
}

typedef struct einsum_job {
  od_compute *call;
  const gpu_einsum_backend *backend;
  od_einsum plan;
  od_tensor *temporaries[OD_LOOPS_OPERANDS];
} einsum_job;

static od_status allocate_for(einsum_job *job, int operand, int64_t count) {
  const od_compute *call = job->call;
  return call->host->tensor_allocate(call->stream, call->outputs[0]->dtype, od_shape_of(1, &count),
                                     &job->temporaries[operand]);
}

static od_status copy(const einsum_job *job, const od_copy_plan *plan, od_tensor *target,
                      const od_tensor *source) {
  return job->backend->copy(job->backend->kernel, job->call, plan, target, source);
}

// Gives an input as the matrices, or as their transposes.
static od_status arrange_input(einsum_job *job, int input, arrangement matrices,
                               const od_tensor **out_tensor, bool *out_is_transposed) {
  od_copy_plan plan;
  const bool fits = plan_copy(&job->plan, input, matrices, &plan);
  *out_tensor = job->call->inputs[input];
  *out_is_transposed = !fits && lies_as(&job->plan, input, matrices.across, matrices.down);
  if (fits || *out_is_transposed) return OD_OK;
  OD_TRY(allocate_for(job, input, plan.loops.count));
  *out_tensor = job->temporaries[input];
  return copy(job, &plan, job->temporaries[input], job->call->inputs[input]);
}

// A label that the output repeats writes only a diagonal.
static od_status write_output(const einsum_job *job, const od_copy_plan *plan,
                              const od_tensor *source) {
  od_tensor *output = job->call->outputs[0];
  if (plan->loops.count < output->count) OD_TRY(job->call->host->tensor_zero(output));
  return copy(job, plan, output, source);
}

static od_status rearrange(const einsum_job *job) {
  od_copy_plan plan;
  od_copy_plan_init(&plan, 0, 0);
  for (int64_t i = 0; i < job->plan.label_count; i++) {
    const od_einsum_label *label = &job->plan.labels[i];
    od_copy_plan_append(&plan, label->size, label->strides[0], label->strides[OD_EINSUM_OUTPUT]);
  }
  return write_output(job, &plan, job->call->inputs[0]);
}

static od_status multiply(einsum_job *job) {
  const od_einsum *plan = &job->plan;
  // An output that lies as the transposed product is the product of the exchanged inputs.
  const bool exchanges = !lies_as(plan, OD_EINSUM_OUTPUT, ROLE_ROW, ROLE_COLUMN) &&
                         lies_as(plan, OD_EINSUM_OUTPUT, ROLE_COLUMN, ROLE_ROW);
  const role down = exchanges ? ROLE_COLUMN : ROLE_ROW, across = exchanges ? ROLE_ROW : ROLE_COLUMN;
  gpu_product product = {.output = job->call->outputs[0],
                         .plan = {.rows = size_of(plan, down),
                                  .columns = size_of(plan, across),
                                  .depth = size_of(plan, ROLE_DEPTH)}};
  od_matmul *sizes = &product.plan;
  od_loops_init(&sizes->batch);
  od_loops_append(&sizes->batch, size_of(plan, ROLE_BATCH), sizes->rows * sizes->depth,
                  sizes->depth * sizes->columns, 0);
  OD_TRY(arrange_input(job, exchanges, (arrangement){down, ROLE_DEPTH}, &product.a,
                       &product.attrs.transpose_a));
  OD_TRY(arrange_input(job, !exchanges, (arrangement){ROLE_DEPTH, across}, &product.b,
                       &product.attrs.transpose_b));
  od_copy_plan scatter;
  if (plan_copy(plan, OD_EINSUM_OUTPUT, (arrangement){down, across}, &scatter))
    return job->backend->multiply(job->backend->kernel, job->call, &product);
  OD_TRY(allocate_for(job, OD_EINSUM_OUTPUT, scatter.loops.count));
  product.output = job->temporaries[OD_EINSUM_OUTPUT];
  OD_TRY(job->backend->multiply(job->backend->kernel, job->call, &product));
  od_copy_plan_invert(&scatter);
  return write_output(job, &scatter, product.output);
}

od_status gpu_einsum_run(const gpu_einsum *op, od_compute *call,
                         const gpu_einsum_backend *backend) {
  const int count = call->input_count == 1 ? 1 : 2;  // A group may have more.
  const od_tensor *first = call->inputs[0], *last = call->inputs[count - 1];
  if (first->count == 0 || last->count == 0) return gpu_zero_product(backend->epilogue, call);
  einsum_job job = {.call = call, .backend = backend};
  const od_shape shapes[] = {od_tensor_shape(first), od_tensor_shape(last)};
  OD_TRY(od_einsum_plan(op->equation, shapes, count, &job.plan));
  const int64_t channels = backend->epilogue->found.channels;
  if (channels && !(is_dense_layer(&job.plan) && size_of(&job.plan, ROLE_COLUMN) == channels))
    return od_errorf(OD_UNIMPLEMENTED, "these sizes do not make a dense layer");
  od_status status = count == 1 ? rearrange(&job) : multiply(&job);
  for (int i = 0; i < OD_LOOPS_OPERANDS; i++) call->host->tensor_release(job.temporaries[i]);
  return status;
}
