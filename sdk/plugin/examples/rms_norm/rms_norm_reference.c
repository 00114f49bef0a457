// For `opdock check`: the plainest way to compute RmsNorm, and how to make valid cases.
#include <math.h>
#include <opdock/sdk/cases.h>
#include <opdock/sdk/state.h>

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const long double epsilon = od_node_float(node, "epsilon");
  return od_kernel_from_state(&epsilon, sizeof epsilon, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  const double *x = call->inputs[0]->data, *gamma = call->inputs[1]->data;
  double *y = call->outputs[0]->data;
  const int64_t width = call->inputs[1]->count;
  for (int64_t first = 0; first < call->inputs[0]->count; first += width) {
    long double mean = 0;
    for (int64_t i = 0; i < width; i++) mean += (long double)x[first + i] * x[first + i] / width;
    const long double root = sqrtl(mean + *(long double *)kernel);
    for (int64_t i = 0; i < width; i++) y[first + i] = (double)(x[first + i] / root * gamma[i]);
  }
  return OD_OK;
}

static void make_case(od_case *c) {
  const od_dims x = od_case_shape(c, 1, 4);
  if (od_case_chance(c, 50)) od_case_attr(c, od_attr_float("epsilon", 0.25));
  od_case_input(c, od_dims_shape(&x));
  od_case_input_within(c, od_shape_of(1, &x.dims[x.rank - 1]), -2, 2);
}

// The runner widens float32 cases for it.
OD_REFERENCE("RmsNorm", "T: float64", .compute = compute, .create = create, .destroy = free);
OD_CASES("RmsNorm", make_case);
