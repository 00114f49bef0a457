#include "sdk/conformance/checks/batching.h"

#include "opdock/sdk/narrow.h"
#include "sdk/conformance/checks/compare.h"

// The axes of `tensor` that `...` stands for; none if its argument has no `...`.
typedef struct batch_axes {
  int64_t begin, end;
} batch_axes;

static batch_axes axes_of(const od_arg_schema *argument, const od_tensor *tensor) {
  const od_shape_schema *shape = argument ? argument->shape : NULL;
  if (!tensor || !shape || shape->ellipsis < 0) return (batch_axes){0, 0};
  return (batch_axes){shape->ellipsis, shape->ellipsis + tensor->rank - shape->axis_count};
}

// A new tensor in which each of those axes has size one.
static od_tensor *item_of(const od_tensor *tensor, batch_axes axes, int64_t item) {
  const od_shape whole = od_tensor_shape(tensor);
  const int64_t outer = od_shape_product(whole, 0, axes.begin);
  const int64_t items = od_shape_product(whole, axes.begin, axes.end);
  const int64_t inner = od_shape_product(whole, axes.end, whole.rank);
  od_dims shape;
  must(od_dims_from_shape(whole, &shape));
  for (int64_t axis = axes.begin; axis < axes.end; axis++) shape.dims[axis] = 1;
  od_tensor *part;
  must(od_tensor_allocate(NULL, tensor->dtype, od_dims_shape(&shape), &part));
  for (int64_t i = 0; i < outer * inner && od_dtype_is_packed(tensor->dtype); i++) {
    od_set_nibble(part->data, i,
                  od_nibble(tensor->data, (i / inner * items + item) * inner + i % inner));
  }
  for (int64_t i = 0; i < outer && !od_dtype_is_packed(tensor->dtype); i++) {
    must(od_tensor_copy_elements(part, i * inner, tensor, (i * items + item) * inner, inner));
  }
  return part;
}

static void check_item(const test_case *c, const outcome *whole, int64_t item) {
  char activity[64];
  snprintf(activity, sizeof activity, "with item %lld of its batch alone", (long long)item);
  job_enter(CHECK_BATCHING, activity);
  step call = *c->steps[0];
  test_case alone = *c;
  alone.steps[0] = &call;
  od_dtype dtype;
  for (int i = 0; i < call.input_count; i++) {
    const od_tensor *tensor = call.inputs[i].tensor;
    const batch_axes axes = axes_of(step_argument(&call, false, i, &dtype), tensor);
    if (tensor) call.inputs[i].tensor = item_of(tensor, axes, axes.end > axes.begin ? item : 0);
  }
  outcome got;
  run_case(&alone, (run_mode){0}, &got);
  if (!got.is_declined) must(got.error);
  comparison result = {0};
  for (int i = 0; i < MAX_TENSORS && !got.is_declined; i++) {
    const od_tensor *batched = whole->outputs[0][i];
    if (!batched) continue;
    // The batch decides the tolerance, since an item may be small beside its own terms.
    const od_tensor reals = as_reals(batched);
    if (od_dtype_is_floating(reals.dtype)) alone.tolerance = tolerance_of(c, &reals);
    alone.tolerance.is_given = true;
    od_tensor *want = item_of(batched, axes_of(step_result(&call, i, &dtype), batched), item);
    compare_tensors(&alone, got.outputs[0][i], want, BOTH_ROUNDED, 0, i, &result);
    od_tensor_release(want);
  }
  if (result.differs)
    job_fail(CHECK_BATCHING, "%s. The latter is its result in the batch", result.text);
  outcome_free(&got);
  release_inputs(&call);
}

void check_batching(const test_case *c, const outcome *whole) {
  const step *call = c->steps[0];
  if (!(call->schema->flags & OD_OP_BATCHABLE) || !case_is_pure(c) || c->is_rescaled) return;
  int64_t items = 0;
  for (int i = 0; i < call->input_count; i++) {
    od_dtype dtype;
    const od_tensor *tensor = call->inputs[i].tensor;
    const batch_axes axes = axes_of(step_argument(call, false, i, &dtype), tensor);
    if (axes.end > axes.begin)
      items = od_shape_product(od_tensor_shape(tensor), axes.begin, axes.end);
  }
  if (items < 2) return;
  check_item(c, whole, items - 1);
  check_item(c, whole, (items - 1) / 2);
}
