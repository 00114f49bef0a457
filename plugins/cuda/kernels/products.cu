// Matrix products, and convolutions as matrix products whose operands are never built.
//
// A problem describes one product: `a(row(i), k)` and `b(k, j)` read the operands, and
// `result(i, j)` is where their sum goes. Its flags say which way each of the three lies in memory.
#include <type_traits>

#include "plugins/cuda/kernels/images.cuh"

constexpr int kTileDepth = 16;
constexpr int kQuadsPerSide = PRODUCT_TILE / QUAD;
constexpr int kLoadsPerThread = PRODUCT_TILE * kTileDepth / BLOCK_THREADS;
static_assert(kQuadsPerSide * kQuadsPerSide == BLOCK_THREADS, "a thread makes QUAD x QUAD results");

// Which element of an operand's tile a thread loads, so that a warp reads neighbours in memory.
struct TileSlot {
  uint32_t side;
  uint32_t depth;

  DEVICE TileSlot(int load, bool runs_along_depth) {
    const uint32_t index = load * BLOCK_THREADS + threadIdx.x;
    side = runs_along_depth ? index / kTileDepth : index % PRODUCT_TILE;
    depth = runs_along_depth ? index % kTileDepth : index / PRODUCT_TILE;
  }
};

// The extra quad in each row staggers the banks.
template <typename T>
using Tile = Pack<T, QUAD>[kTileDepth][kQuadsPerSide + 1];

template <typename T>
DEVICE void put(Tile<T> &tile, TileSlot slot, T value) {
  tile[slot.depth][slot.side / QUAD].at[slot.side % QUAD] = value;
}

// In the tiles, a zero stands for each term that a sum lacks. Times a weight that is not finite,
// that gives NaN, so such results are summed again from the terms that they have.
template <typename Problem>
DEVICE void resum_if_nan(const Problem &problem, uint32_t depth, uint32_t i, uint32_t j) {
  float *result = problem.result(i, j);
  if (*result == *result) return;
  const typename Problem::Row row = problem.row(i);
  float sum = 0;
  for (uint32_t k = 0; k < depth; k++) {
    if (const float *a = problem.find_a(row, k)) sum = multiply_add(*a, problem.b(k, j), sum);
  }
  *result = sum;
}

// The block makes one tile of the result. The operands pass through shared memory kTileDepth terms
// at a time, and the next ones are loaded while these are multiplied.
template <typename Problem, typename Arguments>
DEVICE void multiply(const Arguments &args) {
  using T = typename Problem::Element;
  __shared__ Tile<T> a_tile;
  __shared__ Tile<T> b_tile;
  const product_shape &shape = args.shape;
  uint32_t product = blockIdx.x;
  const uint32_t left = split(product, shape.column_tiles) * PRODUCT_TILE;
  const uint32_t top = split(product, shape.row_tiles) * PRODUCT_TILE;
  const Problem problem(args, product);

  typename Problem::Row rows[kLoadsPerThread];
#pragma unroll
  for (int i = 0; i < kLoadsPerThread; i++) {
    rows[i] =
        problem.row(smaller(top + TileSlot(i, problem.a_runs_along_depth).side, shape.rows - 1));
  }
  T a_next[kLoadsPerThread], b_next[kLoadsPerThread];
  const auto fetch = [&](uint32_t first) {
#pragma unroll
    for (int i = 0; i < kLoadsPerThread; i++) {
      const TileSlot a(i, problem.a_runs_along_depth), b(i, problem.b_runs_along_depth);
      const bool has_b = first + b.depth < shape.depth && left + b.side < shape.columns;
      a_next[i] = first + a.depth < shape.depth ? problem.a(rows[i], first + a.depth) : T{0};
      b_next[i] = has_b ? problem.b(first + b.depth, left + b.side) : T{0};
    }
  };

  const uint32_t fast = threadIdx.x % kQuadsPerSide, slow = threadIdx.x / kQuadsPerSide;
  const uint32_t row_quad = problem.result_runs_down ? fast : slow;
  const uint32_t column_quad = problem.result_runs_down ? slow : fast;
  const uint32_t first_row = top + row_quad * QUAD, first_column = left + column_quad * QUAD;
  const bool has_results = first_row < shape.rows && first_column < shape.columns;
  T sums[QUAD][QUAD] = {};
  fetch(0);
  for (uint32_t first = 0; first < shape.depth; first += kTileDepth) {
#pragma unroll
    for (int i = 0; i < kLoadsPerThread; i++) {
      put(a_tile, TileSlot(i, problem.a_runs_along_depth), a_next[i]);
      put(b_tile, TileSlot(i, problem.b_runs_along_depth), b_next[i]);
    }
    __syncthreads();
    fetch(first + kTileDepth);
    if (has_results) {
#pragma unroll
      for (int k = 0; k < kTileDepth; k++) {
        const Pack<T, QUAD> a = a_tile[k][row_quad], b = b_tile[k][column_quad];
#pragma unroll
        for (int i = 0; i < QUAD; i++) {
#pragma unroll
          for (int j = 0; j < QUAD; j++) sums[i][j] = multiply_add(a.at[i], b.at[j], sums[i][j]);
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
#pragma unroll
    for (int j = 0; j < QUAD; j++) {
      if (first_row + i >= shape.rows || first_column + j >= shape.columns) continue;
      *problem.result(first_row + i, first_column + j) =
          finished(args.epilogue, sums[i][j], problem.first_target_channel + first_column + j);
    }
  }
  if constexpr (Problem::kResumsNan) {
    for (uint32_t i = first_row; i < smaller(first_row + QUAD, shape.rows); i++) {
      for (uint32_t j = first_column; j < smaller(first_column + QUAD, shape.columns); j++)
        resum_if_nan(problem, shape.depth, i, j);
    }
  }
}

template <typename T>
struct Matrices {
  using Element = T;
  using Row = uint32_t;
  static constexpr bool kResumsNan = false;
  static constexpr uint32_t first_target_channel = 0;
  const product_shape &shape;
  const bool a_runs_along_depth, b_runs_along_depth, result_runs_down = false;
  const T *const a_first, *const b_first;
  T *const result_first;

  DEVICE Matrices(const matmul_args &args, uint32_t product)
      : shape(args.shape),
        a_runs_along_depth(!args.transpose_a),
        b_runs_along_depth(args.transpose_b),
        a_first(static_cast<const T *>(args.a) + locate(args.batch, product).of[0]),
        b_first(static_cast<const T *>(args.b) + locate(args.batch, product).of[1]),
        result_first(static_cast<T *>(args.output) + product * shape.rows * shape.columns) {}

  DEVICE Row row(uint32_t i) const { return i; }
  DEVICE T a(Row i, uint32_t k) const {
    return a_first[a_runs_along_depth ? i * shape.depth + k : k * shape.rows + i];
  }
  DEVICE T b(uint32_t k, uint32_t j) const {
    return b_first[b_runs_along_depth ? j * shape.depth + k : k * shape.columns + j];
  }
  DEVICE T *result(uint32_t i, uint32_t j) const { return result_first + i * shape.columns + j; }
};

// One group of a convolution: a row is a pixel of the target, a column one of its channels, and the
// depth runs over the filter's taps and the source's channels.
template <typename T, bool kTransposed>
struct Convolution {
  using Element = T;
  using Row = Pixel;
  // The forward convolution's padding is zeros, but the transposed one has no terms there.
  static constexpr bool kResumsNan = kTransposed && std::is_same_v<T, float>;
  const window_args &args;
  const uint32_t first_source_channel, first_target_channel;
  const bool a_runs_along_depth, b_runs_along_depth = kTransposed, result_runs_down;

  DEVICE Convolution(const window_args &arguments, uint32_t group)
      : args(arguments),
        first_source_channel(group * args.channel_group.value),
        first_target_channel(group * args.shape.columns),
        a_runs_along_depth(!args.source.channels_first),
        result_runs_down(args.target.channels_first) {}

  DEVICE Row row(uint32_t i) const {
    const Pixel pixel = pixel_at(args.target, i);
    return kTransposed ? pixel : window_corner(args, pixel);
  }

  // The position of the window whose tap covers `covered`, or -1 if none does.
  static DEVICE int32_t covering_window(const window_axis &axis, int32_t covered, int32_t tap) {
    const int32_t start = covered + axis.pad_before - tap * axis.dilation;
    uint32_t window = start;
    return start >= 0 && split(window, axis.stride) == 0 ? int32_t(window) : -1;
  }

  // Null outside the source.
  DEVICE const T *find_a(Row from, uint32_t k) const {
    const uint32_t channel = split(k, args.channel_group);
    const uint32_t tap_column = split(k, args.across.size), tap_row = k;
    const Pixel pixel = kTransposed ? Pixel{from.image, covering_window(args.down, from.y, tap_row),
                                            covering_window(args.across, from.x, tap_column)}
                                    : window_tap(args, from, tap_row, tap_column);
    if (!contains(args.source, pixel)) return nullptr;
    return element<T>(args.source, pixel, first_source_channel + channel);
  }

  DEVICE T a(Row from, uint32_t k) const {
    const T *found = find_a(from, k);
    return found ? *found : T{0};
  }

  DEVICE T b(uint32_t k, uint32_t j) const {
    const T *filter = static_cast<const T *>(args.filter);
    if (!kTransposed) return filter[k * args.target.channels.value + first_target_channel + j];
    const uint32_t channel = first_source_channel + split(k, args.channel_group), tap = k;
    return filter[(tap * args.shape.columns + j) * args.source.channels.value + channel];
  }

  DEVICE T *result(uint32_t i, uint32_t j) const {
    return element<T>(args.target, pixel_at(args.target, i), first_target_channel + j);
  }
};

#define MATRICES(name, T, Problem) \
  KERNEL(name, matmul_args) { multiply<Problem<T>>(args); }

// BatchMatMulV2 uses these too. The one for float32 serves only where cuBLAS is missing.
FOR_NUMBERS(MATRICES, MatMul, Matrices)

KERNEL(Conv2D_float32, window_args) { multiply<Convolution<float, false>>(args); }
KERNEL(Conv2D_int32, window_args) { multiply<Convolution<int32_t, false>>(args); }
KERNEL(Conv2DBackpropInput_float32, window_args) { multiply<Convolution<float, true>>(args); }
KERNEL(Conv2DBackpropInput_int32, window_args) { multiply<Convolution<int32_t, true>>(args); }

template <int kWidth>
DEVICE void finish_by(const finish_args &args) {
  uint32_t position = thread_index() * kWidth;
  if (position >= args.count) return;
  float *first = args.output + position;
  const uint32_t channel = split(position, args.channels);
  auto sums = load_pack<kWidth>(first);
  for (int i = 0; i < kWidth; i++) sums.at[i] = finished(args.epilogue, sums.at[i], channel + i);
  store_pack(first, sums);
}

KERNEL(Finish_float32, finish_args) { args.has_quads ? finish_by<QUAD>(args) : finish_by<1>(args); }
