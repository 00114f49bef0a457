// The ops that pick elements, or give their positions.
#include "sdk/conformance/generators/generators.h"

// Cuts each size down to what the dtype of this attribute can index.
static od_dims indexable(od_case *c, od_dims shape, const char *attr) {
  const int64_t highest = od_dtype_highest(od_case_type(c, attr)) - 2;
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    if (shape.dims[axis] > highest) shape.dims[axis] = highest;
  }
  return shape;
}

static void slice(od_case *c) {
  const od_dims shape = od_case_shape(c, 0, 5);
  od_dims begin = {0}, size = {0};
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    append(&begin, od_case_chance(c, 50) ? od_case_int(c, 0, shape.dims[axis] / 2) : 0);
    const int64_t left = shape.dims[axis] - begin.dims[axis];
    append(&size, od_case_chance(c, 70) ? od_case_int(c, left > 0, left) : -1);
  }
  give_any(c, &shape);
  give_vector(c, &begin);
  give_vector(c, &size);
}

typedef struct slice_spec {
  od_dims begin, end, strides;
  int64_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
} slice_spec;

// Ends may lie outside the axis, or count from its end.
static void add_range(od_case *c, int64_t size, slice_spec *spec) {
  const int64_t bit = (int64_t)1 << spec->begin.rank;
  const int64_t stride = PICK(c, int64_t, 1, 1, 1, -1, 2, -2, 3, -7);
  const int64_t low = od_case_int(c, 0, size / 2), high = size + 1 - od_case_int(c, 0, size / 2);
  append(&spec->begin, (stride > 0 ? low : high) - (od_case_chance(c, 20) ? size + 1 : 0));
  append(&spec->end, (stride > 0 ? high : low) - (od_case_chance(c, 20) ? size + 1 : 0));
  append(&spec->strides, stride);
  if (od_case_chance(c, 40)) spec->begin_mask |= bit;
  if (od_case_chance(c, 40)) spec->end_mask |= bit;
}

static void strided_slice(od_case *c) {
  const od_dims shape = indexable(c, od_case_shape(c, 0, 5), "Index");
  slice_spec spec = {0};
  // After an ellipsis, entries belong to the last axes, so they must go on to the end.
  for (int64_t axis = 0; axis < shape.rank && (spec.ellipsis_mask || !od_case_chance(c, 10));) {
    const int64_t entry = spec.begin.rank, bit = (int64_t)1 << entry, size = shape.dims[axis];
    add_range(c, size, &spec);
    if (!spec.ellipsis_mask && od_case_chance(c, 15)) {
      spec.ellipsis_mask = bit;
      axis = od_case_int(c, axis, shape.rank);
    } else if (!spec.new_axis_mask && od_case_chance(c, 15)) {
      spec.new_axis_mask = bit;
    } else {
      axis++;
      if (!size || !od_case_chance(c, 20)) continue;
      spec.shrink_axis_mask |= bit;
      spec.begin.dims[entry] = spell_axis(c, od_case_int(c, 0, size - 1), size);
      spec.end.dims[entry] = spec.begin.dims[entry] + 1;
      spec.strides.dims[entry] = 1;
    }
  }
  give_int(c, "begin_mask", spec.begin_mask);
  give_int(c, "end_mask", spec.end_mask);
  give_int(c, "ellipsis_mask", spec.ellipsis_mask);
  give_int(c, "new_axis_mask", spec.new_axis_mask);
  give_int(c, "shrink_axis_mask", spec.shrink_axis_mask);
  give_any(c, &shape);
  give_vector(c, &spec.begin);
  give_vector(c, &spec.end);
  give_vector(c, &spec.strides);
}

static void append_picks(od_case *c, od_dims *shape) {
  for (int64_t left = od_case_int(c, 0, 2); left > 0; left--) append(shape, od_case_size(c, 0, 5));
}

static void gather(od_case *c) {
  const bool has_axis = is_op(c, "GatherV2");
  const od_dims shape = indexable(c, od_case_shape(c, 1, 4), "Tindices");
  const int64_t axis = has_axis ? od_case_int(c, 0, shape.rank - 1) : 0;
  od_dims picks = shape;
  const int64_t batch_rank = picks.rank = od_case_int(c, 0, axis);
  append_picks(c, &picks);
  if (!shape.dims[axis]) append(&picks, 0);
  give_any(c, &shape);
  od_case_input_within(c, od_dims_shape(&picks), 0, (double)shape.dims[axis] - 1);
  if (!has_axis) return;
  give_int(c, "batch_dims",
           batch_rank < picks.rank ? spell_axis(c, batch_rank, picks.rank) : batch_rank);
  od_case_input_scalar(c, (double)spell_axis(c, axis, shape.rank));
}

static void gather_nd(od_case *c) {
  const od_dims shape = indexable(c, draw_filled_shape(c, 1, 4), "Tindices");
  const int64_t depth = od_case_int(c, 0, shape.rank);
  const bool ignores = od_case_chance(c, 30);
  od_dims picks = {0};
  append_picks(c, &picks);
  append(&picks, depth);
  od_case_attr(c, od_attr_string("bad_indices_policy", ignores ? "IGNORE" : ""));
  if (ignores) od_case_keep_dtypes(c);  // What stands for zero in float8_e8m0fnu is not zero.
  give_any(c, &shape);
  od_tensor *indices = od_case_input_within(c, od_dims_shape(&picks), 0, 30000);
  for (int64_t i = 0; depth && i < indices->count; i++) {
    const int64_t span = shape.dims[i % depth] + (ignores ? 2 : 0);
    od_case_set(c, indices, i, (double)(od_tensor_int(indices, i) % span - ignores));
  }
}

static void one_hot(od_case *c) {
  const od_dims shape = od_case_shape(c, 0, 3);
  const int64_t depth = od_case_int(c, 0, 6);
  give_int(c, "axis", od_case_int(c, -1, shape.rank));
  od_case_input_within(c, od_dims_shape(&shape), -1, (double)depth + 1);
  od_case_input_scalar(c, (double)depth);
  od_case_input(c, SCALAR);
  od_case_input(c, SCALAR);
}

static void band_part(od_case *c) {
  const od_dims shape = od_case_shape(c, 2, 4);
  give_any(c, &shape);
  for (int64_t axis = shape.rank - 2; axis < shape.rank; axis++) {
    od_case_input_scalar(c,
                         (double)od_case_int(c, -1, shape.dims[axis] < 4 ? shape.dims[axis] : 4));
  }
}

// NaN has no defined place in the order.
static void top_k(od_case *c) {
  const od_dims shape = indexable(c, indexable(c, od_case_shape(c, 1, 4), "index_type"), "Tk");
  const int64_t length = shape.dims[shape.rank - 1];
  od_case_attr(c, od_attr_bool("sorted", true));  // Otherwise any order is right.
  od_case_input_within(c, od_dims_shape(&shape), -100, 100);
  od_case_input_scalar(c, (double)(od_case_chance(c, 20) ? length : od_case_int(c, 0, length)));
}

static void where(od_case *c) {
  const od_dims shape = od_case_shape(c, 0, 4);
  od_case_sprinkle(c, od_case_input_within(c, od_dims_shape(&shape), -1, 1));
}

const generator_entry indexing_generators[] = {{"Slice", slice},
                                               {"StridedSlice", strided_slice},
                                               {"Gather, GatherV2", gather},
                                               {"GatherNd", gather_nd},
                                               {"OneHot", one_hot},
                                               {"MatrixBandPart", band_part},
                                               {"TopKV2", top_k},
                                               {"Where", where},
                                               {NULL, NULL}};
