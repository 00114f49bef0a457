// Functions that move units of bytes, whatever the dtype: the strided copy behind Slice, Pad,
// ConcatV2 and the other layout ops, Transpose, the gathers, OneHot and MatrixBandPart.
#include "plugins/cuda/kernels/common.cuh"

#define FOR_UNITS(name, Arguments)                      \
  KERNEL(name##_1, Arguments) { name<uint8_t>(args); }  \
  KERNEL(name##_2, Arguments) { name<uint16_t>(args); } \
  KERNEL(name##_4, Arguments) { name<uint32_t>(args); } \
  KERNEL(name##_8, Arguments) { name<uint64_t>(args); } \
  KERNEL(name##_16, Arguments) { name<Pack<uint32_t, 4>>(args); }

enum { kSource, kTarget };

// All of a thread's loads come before its stores, so that they are in flight together.
template <typename Unit>
DEVICE void strided_copy(const copy_args &args) {
  const uint32_t first = blockIdx.x * (BLOCK_THREADS * COPY_UNITS_PER_THREAD) + threadIdx.x;
  Unit units[COPY_UNITS_PER_THREAD] = {};
  int32_t targets[COPY_UNITS_PER_THREAD] = {};
#pragma unroll
  for (int i = 0; i < COPY_UNITS_PER_THREAD; i++) {
    if (first + i * BLOCK_THREADS >= args.positions.count) continue;
    const Offsets offsets = locate(args.positions, first + i * BLOCK_THREADS);
    if (args.source) units[i] = static_cast<const Unit *>(args.source)[offsets.of[kSource]];
    targets[i] = offsets.of[kTarget];
  }
#pragma unroll
  for (int i = 0; i < COPY_UNITS_PER_THREAD; i++) {
    if (first + i * BLOCK_THREADS >= args.positions.count) continue;
    static_cast<Unit *>(args.target)[targets[i]] = units[i];
  }
}

FOR_UNITS(strided_copy, copy_args)

// A tile turns in shared memory, so that warps both read and write neighbouring units.
template <typename Unit>
DEVICE void transpose(const transpose_args &args) {
  constexpr int kWarps = BLOCK_THREADS / TRANSPOSE_TILE;
  __shared__ Unit tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];  // The extra one staggers the banks.
  uint32_t matrix = blockIdx.x;
  const uint32_t left = split(matrix, args.column_tiles) * TRANSPOSE_TILE;
  const uint32_t top = split(matrix, args.row_tiles) * TRANSPOSE_TILE;
  const Offsets offsets = locate(args.matrices.positions, matrix);
  const Unit *source = static_cast<const Unit *>(args.matrices.source) + offsets.of[kSource];
  Unit *target = static_cast<Unit *>(args.matrices.target) + offsets.of[kTarget];
  const uint32_t lane = threadIdx.x % TRANSPOSE_TILE, warp = threadIdx.x / TRANSPOSE_TILE;
#pragma unroll
  for (int i = 0; i < TRANSPOSE_TILE; i += kWarps) {
    const uint32_t row = top + lane, column = left + warp + i;
    if (row >= args.rows || column >= args.columns) continue;
    tile[warp + i][lane] = source[int32_t(column) * args.source_column_stride + int32_t(row)];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < TRANSPOSE_TILE; i += kWarps) {
    const uint32_t row = top + warp + i, column = left + lane;
    if (row >= args.rows || column >= args.columns) continue;
    target[int32_t(row) * args.target_row_stride + int32_t(column)] = tile[lane][warp + i];
  }
}

FOR_UNITS(transpose, transpose_args)

DEVICE int64_t read_index(const void *indices, uint32_t bytes, uint32_t position) {
  if (bytes == 2) return static_cast<const int16_t *>(indices)[position];
  if (bytes == 4) return static_cast<const int32_t *>(indices)[position];
  return static_cast<const int64_t *>(indices)[position];
}

template <typename Unit>
DEVICE void gather(const gather_args &args) {
  const uint32_t position = thread_index();
  if (position >= args.count) return;
  uint32_t row = position;
  const uint32_t inner = split(row, args.inner);
  const uint32_t pick = split(row, args.picks);
  uint32_t batch = row;
  split(batch, args.outer);
  const uint32_t first = (batch * args.picks.value + pick) * args.depth;
  uint32_t slice = 0;
  bool is_inside = true;
#pragma unroll 1
  for (uint32_t axis = 0; axis < args.depth; axis++) {
    const int64_t index = read_index(args.indices, args.index_bytes, first + axis);
    is_inside &= index >= 0 && index < args.dims[axis];
    slice = slice * args.dims[axis] + uint32_t(index);
  }
  Unit unit = {};
  if (is_inside) {
    unit = static_cast<const Unit *>(
        args.params)[(row * args.limit + slice) * args.inner.value + inner];
  } else if (inner == 0 && args.fault.number) {
    raise_fault(args.fault);
  }
  static_cast<Unit *>(args.output)[position] = unit;
}

FOR_UNITS(gather, gather_args)

template <typename Unit>
DEVICE void one_hot(const one_hot_args &args) {
  const gpu_one_hot_plan &plan = args.plan;
  const uint32_t position = thread_index(), row = position / plan.inner;
  if (position >= plan.count) return;
  const int64_t index = read_index(args.indices, args.index_bytes,
                                   row / plan.depth * plan.inner + position % plan.inner);
  static_cast<Unit *>(args.output)[position] =
      *static_cast<const Unit *>(index == row % plan.depth ? args.on_value : args.off_value);
}

FOR_UNITS(one_hot, one_hot_args)

template <typename Unit>
DEVICE void band(const band_args &args) {
  const gpu_band_plan &plan = args.plan;
  const uint32_t position = thread_index();
  if (position >= plan.count) return;
  const uint32_t row = position / plan.columns % plan.rows, column = position % plan.columns;
  const bool is_kept = row <= column + plan.lower && column <= row + plan.upper;
  static_cast<Unit *>(args.output)[position] =
      is_kept ? static_cast<const Unit *>(args.input)[position] : Unit{};
}

FOR_UNITS(band, band_args)
