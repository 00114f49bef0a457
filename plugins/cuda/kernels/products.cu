// Matrix products, and convolutions as matrix products whose operands are never built.
//
// A problem describes one product: `a(row(i), k)` and `b(k, j)` read the operands, and
// `result(i, j)` is the index of their sum. Its flags say which way each of the three lies in
// memory.
#include "plugins/cuda/kernels/images.cuh"
#include "plugins/cuda/kernels/tiles.cuh"

// In the tiles, a zero stands for each term that a sum lacks. Times a weight that is not finite,
// that gives NaN, so such results are summed again from the terms that they have.
template <typename Problem>
__device__ __noinline__ float sum_again(const Problem problem, uint32_t begin, uint32_t end,
                                        uint32_t i, uint32_t j) {
  const typename Problem::Row row = problem.row(i);
  float sum = 0;
  for (uint32_t k = begin; k < end; k++) {
    if (const auto *a = problem.find_a(row, k)) sum = multiply_add(float(*a), problem.b(k, j), sum);
  }
  return sum;
}

// The block makes one tile of the result. The operands pass through shared memory kTileDepth terms
// at a time, and the next ones are loaded while these are multiplied.
template <typename Problem, typename Arguments>
DEVICE void multiply(const Arguments &args) {
  using Element = typename Problem::Element;
  using T = Wide<Element>;
  __shared__ Tile<T> a_tile;
  __shared__ Tile<T> b_tile;
  const product_shape &shape = args.shape;
  uint32_t product = blockIdx.x;
  const uint32_t left = split(product, shape.column_tiles) * PRODUCT_TILE;
  const uint32_t top = split(product, shape.row_tiles) * PRODUCT_TILE;
  const Problem problem(args, product);
  const uint32_t begin = blockIdx.y * shape.part_depth;
  const uint32_t end = smaller(begin + shape.part_depth, shape.depth);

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
      const bool has_b = first + b.depth < end && left + b.side < shape.columns;
      a_next[i] = first + a.depth < end ? problem.a(rows[i], first + a.depth) : T{0};
      b_next[i] = has_b ? problem.b(first + b.depth, left + b.side) : T{0};
    }
  };

  const uint32_t fast = threadIdx.x % kQuadsPerSide, slow = threadIdx.x / kQuadsPerSide;
  const uint32_t row_quad = problem.result_runs_down ? fast : slow;
  const uint32_t column_quad = problem.result_runs_down ? slow : fast;
  const uint32_t first_row = top + row_quad * QUAD, first_column = left + column_quad * QUAD;
  const bool has_results = first_row < shape.rows && first_column < shape.columns;
  T sums[QUAD][QUAD] = {};
  fetch(begin);
  for (uint32_t first = begin; first < end; first += kTileDepth) {
#pragma unroll
    for (int i = 0; i < kLoadsPerThread; i++) {
      put(a_tile, TileSlot(i, problem.a_runs_along_depth), a_next[i]);
      put(b_tile, TileSlot(i, problem.b_runs_along_depth), b_next[i]);
    }
    __syncthreads();
    fetch(first + kTileDepth);
    if (has_results) multiply_tiles(a_tile, b_tile, row_quad, column_quad, sums);
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < QUAD; i++) {
#pragma unroll
    for (int j = 0; j < QUAD; j++) {
      const uint32_t row = first_row + i, column = first_column + j;
      if (row >= shape.rows || column >= shape.columns) continue;
      const uint32_t index = problem.result(row, column);
      T sum = sums[i][j];
      if constexpr (Problem::kResumsNan) {
        if (sum != sum) sum = sum_again(problem, begin, end, row, column);
      }
      if (kIsFloat<T> && shape.partials) {
        shape.partials[blockIdx.y * shape.count + index] = sum;
      } else {
        problem.output[index] =
            finished<Element>(args.epilogue, sum, problem.first_target_channel + column, index);
      }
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
  T *const output;
  const uint32_t first_result;

  DEVICE Matrices(const matmul_args &args, uint32_t product)
      : shape(args.shape),
        a_runs_along_depth(!args.transpose_a),
        b_runs_along_depth(args.transpose_b),
        a_first(static_cast<const T *>(args.a) + locate(args.batch, product).of[0]),
        b_first(static_cast<const T *>(args.b) + locate(args.batch, product).of[1]),
        output(static_cast<T *>(args.output)),
        first_result(product * shape.rows * shape.columns) {}

  DEVICE Row row(uint32_t i) const { return i; }
  DEVICE Wide<T> a(Row i, uint32_t k) const {
    return a_first[a_runs_along_depth ? i * shape.depth + k : k * shape.rows + i];
  }
  DEVICE Wide<T> b(uint32_t k, uint32_t j) const {
    return b_first[b_runs_along_depth ? j * shape.depth + k : k * shape.columns + j];
  }
  DEVICE uint32_t result(uint32_t i, uint32_t j) const {
    return first_result + i * shape.columns + j;
  }
};

// One group of a convolution: a row is a pixel of the target, a column one of its channels, and the
// depth runs over the filter's taps and the source's channels.
template <typename T, bool kTransposed>
struct Convolution {
  using Element = T;
  using Row = Pixel;
  // The forward convolution's padding is zeros, but the transposed one has no terms there.
  static constexpr bool kResumsNan = kTransposed && kIsFloat<T>;
  const window_args &args;
  T *const output;
  const uint32_t first_source_channel, first_target_channel;
  const bool a_runs_along_depth, b_runs_along_depth = kTransposed, result_runs_down;

  DEVICE Convolution(const window_args &arguments, uint32_t group)
      : args(arguments),
        output(static_cast<T *>(args.target.data)),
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

  DEVICE Wide<T> a(Row from, uint32_t k) const {
    const T *found = find_a(from, k);
    return found ? Wide<T>(*found) : 0;
  }

  DEVICE Wide<T> b(uint32_t k, uint32_t j) const {
    const T *filter = static_cast<const T *>(args.filter);
    if (!kTransposed) return filter[k * args.target.channels.value + first_target_channel + j];
    const uint32_t channel = first_source_channel + split(k, args.channel_group), tap = k;
    return filter[(tap * args.shape.columns + j) * args.source.channels.value + channel];
  }

  DEVICE uint32_t result(uint32_t i, uint32_t j) const {
    return element<T>(args.target, pixel_at(args.target, i), first_target_channel + j) - output;
  }
};

#define MATRICES(name, T, Problem) \
  KERNEL(name, matmul_args) { multiply<Problem<T>>(args); }

// BatchMatMulV2 uses these too. Those for floats serve only where cuBLAS is missing.
FOR_NUMBERS(MATRICES, MatMul, Matrices)

#define CONVOLUTION(name, T, kTransposed) \
  KERNEL(name, window_args) { multiply<Convolution<T, kTransposed>>(args); }

FOR_FLOAT(CONVOLUTION, Conv2D, false)
CONVOLUTION(Conv2D_int32, int32_t, false)
FOR_FLOAT(CONVOLUTION, Conv2DBackpropInput, true)
CONVOLUTION(Conv2DBackpropInput_int32, int32_t, true)

// The parts are added in order, so results repeat from run to run.
template <typename T, int kWidth>
DEVICE void finish(const finish_args &args) {
  const uint32_t position = thread_index() * kWidth;
  if (position >= args.count) return;
  T *first = static_cast<T *>(args.output) + position;
  uint32_t row = position;
  const uint32_t channel = split(row, args.channels);
  auto sums = args.parts ? load_pack<kWidth>(args.partials + position) : load_wide<kWidth>(first);
  for (uint32_t part = 1; part < args.parts; part++) {
    const auto more = load_pack<kWidth>(args.partials + part * args.count + position);
    for (int i = 0; i < kWidth; i++) sums.at[i] += more.at[i];
  }
  for (int i = 0; i < kWidth; i++)
    sums.at[i] = finished<T>(args.epilogue, sums.at[i], channel + i, position + i);
  store_pack(first, converted<T>(sums));
}

#define FINISH(name, T, body) \
  KERNEL(name, finish_args) { args.has_quads ? body<T, QUAD>(args) : body<T, 1>(args); }

FOR_FLOAT(FINISH, Finish, finish)
