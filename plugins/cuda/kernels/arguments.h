// What the host passes to each device function, as its one argument. Valid C and CUDA C++.
//
// No tensor has more than INT32_MAX elements, so positions and offsets have 32 bits.
#ifndef PLUGINS_CUDA_KERNELS_ARGUMENTS_H_
#define PLUGINS_CUDA_KERNELS_ARGUMENTS_H_

#include <stdbool.h>
#include <stdint.h>

#include "plugins/gpu_common/plans.h"

enum {
  BLOCK_THREADS_LOG2 = 8,
  BLOCK_THREADS = 1 << BLOCK_THREADS_LOG2,  // In every launch.
  WARP_THREADS = 32,
  PACK_BYTES = 16,  // A pack is one vector load, of at most this size.
  QUAD = 4          // The elements in a pack, where that does not depend on the dtype.
};

// Divides a number below 2^31 by `value` with a multiplication and a shift.
typedef struct divisor {
  uint32_t value;
  uint32_t multiplier;
  uint32_t shift;
} divisor;

enum { NEST_MAX_RANK = 16, NEST_OPERANDS = 3 };

// An od_loops, with the innermost axis first.
typedef struct nest {
  uint32_t rank;
  uint32_t count;
  struct {
    divisor size;
    int32_t strides[NEST_OPERANDS];
  } axes[NEST_MAX_RANK];
} nest;

// A team is the 2^size_log2 threads that work on one result. They are 2^stride_log2 apart in their
// block.
typedef struct team_shape {
  uint32_t size_log2;
  uint32_t stride_log2;
} team_shape;

typedef struct fault_target {
  uint32_t *word;
  uint32_t number;
} fault_target;

// ---- Elementwise functions.

enum { MAP_MAX_INPUTS = 4 };

// The first `packs` threads each write a pack, of as many elements as PACK_BYTES holds of the
// widest dtype. The others each write one of the remaining elements.
typedef struct map_args {
  const void *inputs[MAP_MAX_INPUTS];  // The fourth has the strides of the third.
  void *output;
  fault_target fault;
  float alpha;
  uint32_t packs;
  nest positions;
} map_args;

// ---- Moving units of 1, 2, 4, 8 or 16 bytes.

enum { COPY_UNITS_PER_THREAD = 4, TRANSPOSE_TILE = 32 };

typedef struct copy_args {
  const void *source;  // Null for zeros.
  void *target;
  nest positions;  // Over the source and the target.
} copy_args;

// A matrix for each position of the copy: its rows are contiguous in the target, and its columns
// in the source.
typedef struct transpose_args {
  copy_args matrices;
  uint32_t rows;
  uint32_t columns;
  int32_t source_column_stride;
  int32_t target_row_stride;
  divisor row_tiles;
  divisor column_tiles;
} transpose_args;

// As gpu_gather_plan, with `count` and `inner` in units.
typedef struct gather_args {
  const void *params;
  const void *indices;
  void *output;
  fault_target fault;
  uint32_t index_bytes;
  uint32_t count;
  uint32_t limit;
  uint32_t depth;
  uint32_t dims[GPU_GATHER_MAX_DEPTH];
  divisor outer;
  divisor picks;
  divisor inner;
} gather_args;

typedef struct one_hot_args {
  const void *indices;
  const void *on_value;
  const void *off_value;
  void *output;
  uint32_t index_bytes;
  gpu_one_hot_plan plan;
} one_hot_args;

typedef struct band_args {
  const void *input;
  void *output;
  gpu_band_plan plan;
} band_args;

// ---- Reductions and normalisation.

enum { REDUCE_LOADS_IN_FLIGHT = 4, REDUCE_MAX_TOTAL_BYTES = 16 };

// Each of the `parts` rows of the grid takes a share of the reduced positions. If there are
// several, they write to `partials`, and a second launch joins those.
typedef struct reduce_args {
  const void *input;
  void *output;
  void *partials;        // [kept.count, parts]
  const float *centers;  // For Variance: the mean of each output.
  int32_t output_dtype;  // A total that is a float may be written as any of the floats.
  uint32_t parts;
  uint32_t reduced_quads;  // How many runs of QUAD reduced positions can each be loaded at once.
  bool has_kept_quads;     // A team makes QUAD neighbouring outputs.
  team_shape team;
  nest kept;
  nest reduced;
} reduce_args;

typedef struct scan_args {
  const void *input;
  void *output;
  team_shape team;  // For each line.
  gpu_scan_plan plan;
} scan_args;

// A team takes each row.
typedef struct row_args {
  const void *input;
  void *output;
  uint32_t rows;
  uint32_t columns;
  bool has_packs;  // Of PACK_BYTES, in every operand.
  team_shape team;
} row_args;

typedef struct softmax_args {
  row_args matrix;
  bool takes_log;
} softmax_args;

// Each pointer may be null. Without `means` the rows are not centred, as in RmsNorm.
typedef struct row_norm_args {
  row_args matrix;
  const void *scale;
  const void *bias;
  float *means;
  float *inverse_deviations;
  float epsilon;
} row_norm_args;

typedef struct batch_statistic {
  const float *used;  // What the batch is normalised with.
  const float *old;   // Null unless it is blended into `running`.
  float *running;
  float *reserved;  // A copy of `used`, which it may be.
  float correction;
} batch_statistic;

typedef struct batch_statistics_args {
  batch_statistic mean;
  batch_statistic variance;
  const float *scale;
  float *factors;  // Receives scale / sqrt(variance + epsilon).
  float *unused;   // A scalar output to zero, or null.
  uint32_t channels;
  float epsilon;
  float new_weight;
  bool is_batch_empty;
} batch_statistics_args;

// ---- Products, windows and images.

enum { PRODUCT_TILE = 64, PRODUCT_TILE_DEPTH = 16 };

// Several products of a [rows, depth] matrix and a [depth, columns] one. A block makes one tile.
// If the grid has several rows, each sums `part_depth` of the terms into its part of `partials`.
typedef struct product_shape {
  uint32_t rows;
  uint32_t columns;
  uint32_t depth;
  divisor row_tiles;
  divisor column_tiles;
  uint32_t part_depth;
  uint32_t count;   // Of all the results.
  float *partials;  // [parts, count]; or null.
} product_shape;

// As gpu_epilogue. Each pointer may be null, and all zeros does nothing.
typedef struct epilogue_args {
  const float *terms;
  const void *bias;
  const void *residual;
  uint32_t channels;
  bool clamps;
  float lowest;
  float highest;
} epilogue_args;

// For a product that is in parts; or, if there are none, that cuBLAS has written to `output`.
typedef struct finish_args {
  void *output;
  const float *partials;
  uint32_t parts;
  uint32_t count;
  bool has_quads;
  divisor channels;
  epilogue_args epilogue;
} finish_args;

typedef struct matmul_args {
  const void *a;
  const void *b;
  void *output;
  bool transpose_a;
  bool transpose_b;
  product_shape shape;
  nest batch;
  epilogue_args epilogue;
} matmul_args;

// A dense batch of images.
typedef struct images {
  void *data;
  uint32_t count;  // Of elements.
  bool channels_first;
  divisor height;
  divisor width;
  divisor channels;
} images;

typedef struct window_axis {
  divisor size;
  divisor stride;
  int32_t dilation;
  int32_t pad_before;
} window_axis;

typedef struct window_args {
  images source;
  images target;
  const void *filter;
  window_axis down;
  window_axis across;
  // Convolutions: the source's channels in a group. Depthwise: the multiplier. MaxPool: the
  // channels that it pools together.
  divisor channel_group;
  product_shape shape;  // Conv2D and its transpose, with a product for each group.
  bool has_quads;       // Depthwise and pooling: a thread makes QUAD channels.
  epilogue_args epilogue;
} window_args;

// As od_resize_axis.
typedef struct resize_args {
  images source;
  images target;
  float row_scale;
  float column_scale;
  float offset;
  bool aligns_corners;
} resize_args;

// ---- Transformers.

typedef struct rotary_args {
  const void *input;
  const void *cosines;
  const void *sines;
  const int64_t *positions;
  void *output;
  uint32_t *fault_word;
  gpu_rotary_plan plan;
} rotary_args;

// A block makes PRODUCT_TILE rows of one group. Each row of the grid makes as many of the columns.
typedef struct attention_args {
  const void *query;
  const void *key;
  const void *value;
  const uint8_t *mask;  // These three may be null.
  const void *bias;
  float *log_sum_exp;
  void *output;
  bool is_causal;
  divisor row_tiles;
  divisor queries;
  gpu_attention_plan plan;
} attention_args;

#endif  // PLUGINS_CUDA_KERNELS_ARGUMENTS_H_
