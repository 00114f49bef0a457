// Attention with an online softmax, for a block of queries and a block of keys at a time.
//
// The lanes of a vector are neighbouring queries. So the keys and the values are read as they lie,
// the softmax needs no sums across lanes, and only the queries and the results are transposed.
#ifndef PLUGINS_CPU_VECTOR_FLASH_ATTENTION_H_
#define PLUGINS_CPU_VECTOR_FLASH_ATTENTION_H_

#include "plugins/cpu/common/attention_job.h"
#include "plugins/cpu/vector/functions.h"
#include "plugins/cpu/vector/narrow_lanes.h"
#include "plugins/cpu/vector/shared_routines.h"
#include "plugins/cpu/vector/transpose_matrix.h"

enum { TILE_ROWS = 6, KEY_BLOCK = 12 * TILE_ROWS };

// Rows of float32 keys or values.
typedef struct float_rows {
  const float *first;
  int64_t stride;
} float_rows;

// A block of queries. Each array has a row of PANEL_WIDTH floats for each of what its comment
// names.
typedef struct query_block {
  const attention_job *job;
  position at;
  int64_t rows, vectors;
  float_rows keys, values;
  float *queries;                       // Element of the depth.
  float *outputs;                       // Element of the value depth. They are not yet divided.
  float *scores, *terms;                // Key of a block.
  float *largest, *totals, *shrinkage;  // One row. The last is what the earlier blocks' sums lose.
  float *untransposed;                  // PANEL_WIDTH rows of any of those.
} query_block;

typedef enum tile_kind { SCORING, WEIGHING } tile_kind;

// Rows of scores or of outputs. Each is the sum of the panel's rows, times elements of `factors`.
typedef struct flash_tile {
  float_rows factors;  // A row for each score, or a column for each output.
  const float *panel;
  int64_t depth;
  float *target;
  float scale;
  const float *by_row;   // For scores: a bias, or null.
  const float *by_lane;  // For outputs: what the target is multiplied by first, or null to set it.
} flash_tile;

SIMD_INLINE void multiply_tile(const flash_tile *tile, tile_kind kind, int64_t first, int rows,
                               int vectors) {
  const int64_t row_step = kind == SCORING ? tile->factors.stride : 1;
  const int64_t depth_step = kind == SCORING ? 1 : tile->factors.stride;
  const float *factors = tile->factors.first + first * row_step, *panel = tile->panel;
  vec sums[TILE_ROWS][GEMM_TILE_VECTORS];
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = vec_splat(0);
  }
  for (int64_t k = 0; k < tile->depth; k++) {
    vec b[GEMM_TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) b[v] = vec_load(panel + k * PANEL_WIDTH + v * LANES);
    UNROLLED for (int r = 0; r < rows; r++) {
      const vec factor = vec_splat(factors[r * row_step + k * depth_step]);
      UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = vec_fma(factor, b[v], sums[r][v]);
    }
  }
  float *target = tile->target + first * PANEL_WIDTH;
  const float *by_row = tile->by_row, *by_lane = tile->by_lane, scale = tile->scale;
  UNROLLED for (int r = 0; r < rows; r++) {
    const float bias = kind == SCORING && by_row ? by_row[first + r] : 0;
    UNROLLED for (int v = 0; v < vectors; v++) {
      float *place = target + (int64_t)r * PANEL_WIDTH + v * LANES;
      if (kind == SCORING) sums[r][v] = vec_fma(sums[r][v], vec_splat(scale), vec_splat(bias));
      if (kind == WEIGHING && by_lane)
        sums[r][v] = vec_fma(vec_load(place), vec_load(by_lane + v * LANES), sums[r][v]);
      vec_store(place, sums[r][v]);
    }
  }
}

// Two tiles of four rows are faster than one of six and one of two.
SIMD_INLINE void multiply_tiles(const flash_tile *tile, tile_kind kind, int64_t count,
                                int vectors) {
  int64_t first = 0;
  for (; count - first >= TILE_ROWS && count - first != 8; first += TILE_ROWS)
    multiply_tile(tile, kind, first, TILE_ROWS, vectors);
  for (; count - first >= 4; first += 4) multiply_tile(tile, kind, first, 4, vectors);
  for (; first < count; first++) multiply_tile(tile, kind, first, 1, vectors);
}

#define DEFINE_FLASH_TILES(vectors)                                    \
  static void score_##vectors(const flash_tile *tile, int64_t count) { \
    multiply_tiles(tile, SCORING, count, vectors);                     \
  }                                                                    \
  static void weigh_##vectors(const flash_tile *tile, int64_t count) { \
    multiply_tiles(tile, WEIGHING, count, vectors);                    \
  }
#define FLASH_TILES(vectors) {score_##vectors, weigh_##vectors},

FOR_EACH_TILE_WIDTH(DEFINE_FLASH_TILES)

static void multiply_block(const query_block *block, tile_kind kind, const flash_tile *tile,
                           int64_t count) {
  static void (*const tiles[][2])(const flash_tile *, int64_t) = {FOR_EACH_TILE_WIDTH(FLASH_TILES)};
  tiles[block->vectors - 1][kind](tile, count);
}

SIMD_INLINE void load_floats(int64_t i, int64_t count, od_dtype dtype, const void *source,
                             float *target) {
  const vec x = dtype == OD_BOOL
                    ? vec_from_int(bits_from_elements(element_at(source, i, 1), 1, count))
                    : vec_load_up_to((const float *)source + i, count);
  vec_store_up_to(target + i, x, count);
}

static void copy_as_floats(od_dtype dtype, const void *source, float *target, int64_t count) {
  if (dtype == OD_BOOL || dtype == OD_FLOAT32) {
    FOR_EACH_VECTOR(count, load_floats, dtype, source, target);
  } else {
    LEVEL_SYMBOL(halves).widen(dtype, source, target, count);
  }
}

// Gives each query a lane, for `count` elements from `first` on of its row of `source`. The lanes
// after the last query repeat it.
static void spread_over_lanes(const query_block *block, const operand *source, od_dtype dtype,
                              int64_t first, int64_t count, float *target) {
  const int64_t size = (int64_t)od_dtype_size(dtype), step = source->strides[AXIS_KEY];
  const int64_t lanes = block->vectors * LANES, stride = source->strides[AXIS_QUERY];
  const void *start = element_at(row_at(source, block->at, size), first * step, size);
  for (int64_t i = 0; i < (stride ? lanes : 1); i++) {
    float *row = block->untransposed + i * count;
    copy_as_floats(dtype, element_at(start, min_int(i, block->rows - 1) * stride, size), row,
                   step ? count : 1);
    for (int64_t j = 1; !step && j < count; j++) row[j] = row[0];
  }
  if (stride) {
    transpose_matrix(block->untransposed, count, lanes, count, target, PANEL_WIDTH);
    return;
  }
  for (int64_t j = 0; j < count; j++) {
    UNROLLED for (int v = 0; v < GEMM_TILE_VECTORS; v++)
        vec_store(target + j * PANEL_WIDTH + v * LANES, vec_splat(block->untransposed[j]));
  }
}

// Replaces each vector `score` of the block by `expression`. It is at `index`, in row `key`.
#define CHANGE_SCORES(expression)                         \
  for (int64_t key = 0; key < count; key++) {             \
    for (int64_t lane = 0; lane < lanes; lane += LANES) { \
      const int64_t index = key * PANEL_WIDTH + lane;     \
      const vec score = vec_load(scores + index);         \
      vec_store(scores + index, expression);              \
    }                                                     \
  }

// The scores of `count` keys from `first` on.
static void score_keys(const query_block *block, int64_t first, int64_t count) {
  const attention_job *job = block->job;
  const float softcap = (float)job->kernel->softcap, *terms = block->terms;
  const float *bias = row_at(&job->bias, block->at, sizeof(float));
  const bool adds_in_tile =
      bias && softcap <= 0 && !job->bias.strides[AXIS_QUERY] && job->bias.strides[AXIS_KEY];
  const float_rows keys = {block->keys.first + first * block->keys.stride, block->keys.stride};
  float *scores = block->scores;
  multiply_block(block, SCORING,
                 &(flash_tile){keys, block->queries, job->depth, scores, (float)job->scale,
                               adds_in_tile ? bias + first : NULL, NULL},
                 count);
  const int64_t lanes = block->vectors * LANES, lead = first - block->at.query;
  const vec hidden = vec_splat((float)job->kernel->mask_value);
  if (softcap > 0) CHANGE_SCORES(vec_tanh(score / softcap) * softcap)
  if (bias && !adds_in_tile) {
    spread_over_lanes(block, &job->bias, OD_FLOAT32, first, count, block->terms);
    CHANGE_SCORES(score + vec_load(terms + index))
  }
  if (job->mask.data) {
    spread_over_lanes(block, &job->mask, OD_BOOL, first, count, block->terms);
    CHANGE_SCORES(vec_select(WHERE(vec_load(terms + index) == 0), hidden, score))
  }
  if (job->kernel->is_causal && lead + count > 1)
    CHANGE_SCORES(vec_select(WHERE(vec_lane_numbers() < (float)(lead + key - lane)), hidden, score))
}

#undef CHANGE_SCORES

// Turns the scores into powers, relative to the largest score so far. While that is minus infinity,
// they are relative to zero instead, which gives no NaN.
static void exponentiate_scores(const query_block *block, int64_t count) {
  for (int64_t lane = 0; lane < block->vectors * LANES; lane += LANES) {
    float *scores = block->scores + lane;
    const vec earlier = vec_load(block->largest + lane);
    vec largest = earlier, other = earlier, total = vec_splat(0);
    for (int64_t key = 0; key < (count + 1) / 2; key++) {
      largest = vec_max(vec_load(scores + key * PANEL_WIDTH), largest);
      other = vec_max(vec_load(scores + (count - 1 - key) * PANEL_WIDTH), other);
    }
    largest = vec_max(largest, other);
    const vec base = vec_zero_where(WHERE(largest == -INFINITY), largest);
    for (int64_t key = 0; key < count; key++) {
      const vec power = exp_of_nonpositive(vec_load(scores + key * PANEL_WIDTH) - base);
      vec_store(scores + key * PANEL_WIDTH, power);
      total += power;
    }
    const vec shrinkage = exp_of_nonpositive(earlier - base);
    vec_store(block->largest + lane, largest);
    vec_store(block->shrinkage + lane, shrinkage);
    vec_store(block->totals + lane, vec_fma(vec_load(block->totals + lane), shrinkage, total));
  }
}

static void write_results(const query_block *block) {
  const attention_job *job = block->job;
  const int64_t count = job->value_depth, lanes = block->vectors * LANES;
  for (int64_t lane = 0; lane < lanes; lane += LANES) {
    const vec total = vec_load(block->totals + lane);
    for (float *y = block->outputs + lane; y < block->outputs + count * PANEL_WIDTH;
         y += PANEL_WIDTH)
      vec_store(y, vec_load(y) / total);
  }
  transpose_matrix(block->outputs, PANEL_WIDTH, count, lanes, block->untransposed, count);
  position at = block->at;
  for (int64_t i = 0; i < block->rows; i++, at.query++) {
    const float *row = block->untransposed + i * count;
    void *y = (void *)row_at(&job->output, at, job->size);
    if (job->dtype == OD_FLOAT32) {
      copy_as_floats(OD_FLOAT32, row, y, count);
    } else {
      LEVEL_SYMBOL(halves).narrow(job->dtype, row, y, count);
    }
    if (job->log_sum_exp)
      set_log_sum_exp(job, at, block->largest[i] + log((double)block->totals[i]));
  }
}

static void attend_block(const query_block *block) {
  const attention_job *job = block->job;
  spread_over_lanes(block, &job->query, job->dtype, 0, job->depth, block->queries);
  for (int64_t lane = 0; lane < PANEL_WIDTH; lane += LANES) {
    vec_store(block->largest + lane, vec_splat(-INFINITY));
    vec_store(block->totals + lane, vec_splat(0));
  }
  const bool skips_later_keys = job->kernel->is_causal && job->kernel->mask_value == -INFINITY;
  const int64_t keys =
      skips_later_keys ? min_int(job->keys, block->at.query + block->rows) : job->keys;
  const int64_t step = even_block(keys, KEY_BLOCK, TILE_ROWS);
  for (int64_t first = 0; first < keys; first += step) {
    const int64_t count = min_int(step, keys - first);
    const float_rows values = {block->values.first + first * block->values.stride,
                               block->values.stride};
    score_keys(block, first, count);
    exponentiate_scores(block, count);
    multiply_block(block, WEIGHING,
                   &(flash_tile){values, block->scores, count, block->outputs, 1, NULL,
                                 first ? block->shrinkage : NULL},
                   job->value_depth);
  }
  write_results(block);
}

// Rows that are a multiple of 1 KiB apart would push each other out of the L1 cache.
static bool needs_copy(const attention_job *job, const operand *source) {
  return job->dtype != OD_FLOAT32 ||
         (source->strides[AXIS_QUERY] % 256 == 0 && job->queries > PANEL_WIDTH);
}

static int64_t copied_floats(const attention_job *job, const operand *source, int64_t depth) {
  return needs_copy(job, source) ? round_up(job->keys * depth, LANES) : 0;
}

static float_rows rows_of(const attention_job *job, const operand *source, position at,
                          int64_t depth, float *copy) {
  const void *first = row_at(source, (position){at.batch, at.head / job->group_size, 0}, job->size);
  const int64_t stride = source->strides[AXIS_QUERY];
  if (!needs_copy(job, source)) return (float_rows){first, stride};
  for (int64_t key = 0; key < job->keys; key++)
    copy_as_floats(job->dtype, element_at(first, key * stride, job->size), copy + key * depth,
                   depth);
  return (float_rows){copy, depth};
}

static int64_t longest_row(const attention_job *job) {
  return max_int(KEY_BLOCK, max_int(job->depth, job->value_depth));
}

// Each term is within a small multiple of the size of a tensor that exists, so none overflows.
static int64_t flash_scratch_bytes(const attention_job *job) {
  const int64_t rows =
      job->depth + job->value_depth + 2 * (int64_t)KEY_BLOCK + 3 + longest_row(job);
  return (rows * PANEL_WIDTH + copied_floats(job, &job->key, job->depth) +
          copied_floats(job, &job->value, job->value_depth)) *
         (int64_t)sizeof(float);
}

static void flash_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const attention_job *job = context;
  query_block block = {.job = job, .queries = scratch};
  block.outputs = block.queries + job->depth * PANEL_WIDTH;
  block.scores = block.outputs + job->value_depth * PANEL_WIDTH;
  block.largest = block.scores + (int64_t)KEY_BLOCK * PANEL_WIDTH;
  block.totals = block.largest + PANEL_WIDTH;
  block.shrinkage = block.totals + PANEL_WIDTH;
  block.terms = block.shrinkage + PANEL_WIDTH;
  block.untransposed = block.terms + (int64_t)KEY_BLOCK * PANEL_WIDTH;
  float *keys = block.untransposed + longest_row(job) * PANEL_WIDTH;
  float *values = keys + copied_floats(job, &job->key, job->depth);
  for (int64_t item = begin, group = -1; item < end; item++) {
    block.at = item_position(job, item);
    if (group_number(job, block.at) != group) {
      group = group_number(job, block.at);
      block.keys = rows_of(job, &job->key, block.at, job->depth, keys);
      block.values = rows_of(job, &job->value, block.at, job->value_depth, values);
    }
    const int64_t last = min_int(block.at.query + ITEM_ROWS, job->queries);
    for (; block.at.query < last; block.at.query += PANEL_WIDTH) {
      block.rows = min_int(PANEL_WIDTH, last - block.at.query);
      block.vectors = divide_up(block.rows, LANES);
      attend_block(&block);
    }
  }
}

#endif  // PLUGINS_CPU_VECTOR_FLASH_ATTENTION_H_
