// Rotary embedding and attention.
#include "plugins/cuda/kernels/tiles.cuh"

// A position outside the caches takes the angle zero.
template <typename T>
DEVICE void rotate(const rotary_args &args) {
  const gpu_rotary_plan &plan = args.plan;
  if (thread_index() >= plan.count) return;
  const uint32_t items = plan.head_size - plan.pairs;
  const uint32_t head = thread_index() / items, item = thread_index() % items;
  const T *x = static_cast<const T *>(args.input) + head * plan.head_size;
  T *y = static_cast<T *>(args.output) + head * plan.head_size;
  if (item >= plan.pairs) {
    y[plan.pairs + item] = x[plan.pairs + item];
    return;
  }
  int64_t row = head / plan.batch_step * plan.batch_stride +
                head / plan.token_step % plan.tokens * plan.token_stride;
  if (plan.has_positions) row = args.positions[row];
  float cosine = 1, sine = 0;
  if (plan.has_positions && (row < 0 || row >= plan.cache_rows)) {
    od_cuda_raise(args.fault_word, plan.fault);
  } else {
    cosine = static_cast<const T *>(args.cosines)[row * plan.pairs + item];
    sine = static_cast<const T *>(args.sines)[row * plan.pairs + item];
  }
  const uint32_t first = plan.is_interleaved ? 2 * item : item;
  const uint32_t second = first + (plan.is_interleaved ? 1 : plan.pairs);
  const float a = x[first], b = x[second];
  y[first] = cosine * a - sine * b;
  y[second] = sine * a + cosine * b;
}

// Where a row of the scores is.
struct QueryPlace {
  uint32_t batch, head, query;

  template <typename Strides>
  DEVICE uint32_t offset(const Strides &strides, uint32_t query_stride) const {
    return batch * strides.batch + head * strides.head + query * query_stride;
  }
};

// Combines the values of the half of a warp that shares a quad of rows.
template <typename Combine>
DEVICE float across_row(float value, Combine combine) {
#pragma unroll
  for (int step = 1; step < kQuadsPerSide; step *= 2)
    value = combine(value, __shfl_xor_sync(0xffffffffu, value, step));
  return value;
}

template <typename T>
DEVICE float adjusted(const attention_args &args, float score, QueryPlace at, uint32_t key) {
  const gpu_attention_plan &plan = args.plan;
  if (key >= plan.keys) return -INFINITY;
  if (args.is_causal && key > at.query) return plan.mask_value;
  if (args.mask && !args.mask[at.offset(plan.mask, plan.mask.query) + key * plan.mask.key])
    return plan.mask_value;
  score *= plan.scale;
  if (plan.softcap > 0) score = plan.softcap * tanhf(score / plan.softcap);
  const T *bias = static_cast<const T *>(args.bias);
  return bias ? score + bias[at.offset(plan.bias, plan.bias.query) + key * plan.bias.key] : score;
}

// The scores exist only one tile at a time. Each row keeps its largest score so far, and the sums
// that were weighed against a smaller one are scaled down when it rises.
template <typename T>
DEVICE void attend(const attention_args &args) {
  constexpr int kChunks = PRODUCT_TILE / kTileDepth;
  __shared__ Tile<float> a_tile;
  __shared__ Tile<float> b_tile;
  __shared__ Tile<float> weights[kChunks];
  const gpu_attention_plan &plan = args.plan;
  uint32_t matrix = blockIdx.x;
  const uint32_t top = split(matrix, args.row_tiles) * PRODUCT_TILE,
                 left = blockIdx.y * PRODUCT_TILE;
  const QueryPlace group = {matrix / plan.groups, matrix % plan.groups, 0};
  const uint32_t rows = plan.group_size * plan.queries;
  const auto place_of = [&](uint32_t row_in_tile) {
    uint32_t head = smaller(top + row_in_tile, rows - 1);
    const uint32_t query = split(head, args.queries);
    return QueryPlace{group.batch, group.head * plan.group_size + head, query};
  };
  const T *queries = static_cast<const T *>(args.query);
  const T *keys = static_cast<const T *>(args.key) + group.offset(plan.key, 0);
  const T *values = static_cast<const T *>(args.value) + group.offset(plan.value, 0);
  uint32_t query_offsets[kLoadsPerThread];
#pragma unroll
  for (int i = 0; i < kLoadsPerThread; i++)
    query_offsets[i] = place_of(TileSlot(i, true).side).offset(plan.query, plan.query.token);

  // Keys after the tile's last query have no weight.
  uint32_t key_count = plan.keys;
  if (args.is_causal && plan.mask_value == -INFINITY) {
    const QueryPlace first = place_of(0), last = place_of(PRODUCT_TILE - 1);
    key_count = smaller(key_count, first.head == last.head ? last.query + 1 : plan.queries);
  }

  const uint32_t row_quad = threadIdx.x / kQuadsPerSide, column_quad = threadIdx.x % kQuadsPerSide;
  const bool has_rows = top + row_quad * QUAD < rows;
  float largest[QUAD] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  float totals[QUAD] = {}, sums[QUAD][QUAD] = {};
  for (uint32_t first_key = 0; first_key < key_count; first_key += PRODUCT_TILE) {
    float scores[QUAD][QUAD] = {};
    for (uint32_t first = 0; first < plan.depth; first += kTileDepth) {
#pragma unroll
      for (int i = 0; i < kLoadsPerThread; i++) {
        const TileSlot slot(i, true);
        const uint32_t k = first + slot.depth, key = smaller(first_key + slot.side, plan.keys - 1);
        put(a_tile, slot, k < plan.depth ? float(queries[query_offsets[i] + k]) : 0);
        put(b_tile, slot, k < plan.depth ? float(keys[key * plan.key.token + k]) : 0);
      }
      __syncthreads();
      if (has_rows) multiply_tiles(a_tile, b_tile, row_quad, column_quad, scores);
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
      const QueryPlace at = place_of(row_quad * QUAD + i);
      float peak = largest[i];
#pragma unroll
      for (int j = 0; j < QUAD; j++) {
        scores[i][j] = adjusted<T>(args, scores[i][j], at, first_key + column_quad * QUAD + j);
        peak = fmaxf(peak, scores[i][j]);
      }
      peak = across_row(peak, [](float x, float y) { return fmaxf(x, y); });
      const float base = peak == -INFINITY ? 0 : peak, decay = expf(largest[i] - base);
      largest[i] = peak;
      totals[i] *= decay;
#pragma unroll
      for (int j = 0; j < QUAD; j++) {
        const uint32_t key = column_quad * QUAD + j;
        const float weight = expf(scores[i][j] - base);
        weights[key / kTileDepth][key % kTileDepth][row_quad].at[i] = weight;
        totals[i] += weight;
        sums[i][j] *= decay;
      }
    }
#pragma unroll 1
    for (uint32_t chunk = 0; chunk < kChunks && first_key + chunk * kTileDepth < key_count;
         chunk++) {
#pragma unroll
      for (int i = 0; i < kLoadsPerThread; i++) {
        const TileSlot slot(i, false);
        const uint32_t key = first_key + chunk * kTileDepth + slot.depth, column = left + slot.side;
        const bool exists = key < plan.keys && column < plan.value_depth;
        put(b_tile, slot, exists ? float(values[key * plan.value.token + column]) : 0);
      }
      __syncthreads();
      if (has_rows) multiply_tiles(weights[chunk], b_tile, row_quad, column_quad, sums);
      __syncthreads();
    }
  }
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
    const float total = across_row(totals[i], [](float x, float y) { return x + y; });
    const uint32_t row = row_quad * QUAD + i;
    if (top + row >= rows) continue;
    if (args.log_sum_exp && left == 0 && column_quad == 0)
      args.log_sum_exp[matrix * rows + top + row] = largest[i] + logf(total);
    T *output =
        static_cast<T *>(args.output) + place_of(row).offset(plan.output, plan.output.token);
#pragma unroll
    for (int j = 0; j < QUAD; j++) {
      const uint32_t column = left + column_quad * QUAD + j;
      if (column < plan.value_depth) output[column] = plan.keys ? sums[i][j] / total : 0;
    }
  }
}

#define LAYER(name, T, Arguments, body) \
  KERNEL(name, Arguments) { body<T>(args); }

FOR_FLOAT(LAYER, RotaryEmbedding, rotary_args, rotate)
FOR_FLOAT(LAYER, Attention, attention_args, attend)
