// Functions that move units of bytes, whatever the dtype: the strided copy behind Slice, Pad,
// ConcatV2 and the other layout ops, Transpose, and Gather.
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

DEVICE int64_t read_index(const gather_args &args, uint32_t position) {
  if (args.index_bytes == 2) return static_cast<const int16_t *>(args.indices)[position];
  if (args.index_bytes == 4) return static_cast<const int32_t *>(args.indices)[position];
  return static_cast<const int64_t *>(args.indices)[position];
}

// A bad index picks zeros.
template <typename Unit>
DEVICE void gather(const gather_args &args) {
  const uint32_t position = thread_index();
  if (position >= args.count) return;
  uint32_t row = position;
  const uint32_t inner = split(row, args.inner);
  const uint32_t pick = split(row, args.picks);
  uint32_t batch = row;
  split(batch, args.outer);
  const int64_t index = read_index(args, batch * args.picks.value + pick);
  Unit unit = {};
  if (index >= 0 && index < args.limit) {
    const uint32_t slice = row * args.limit + uint32_t(index);
    unit = static_cast<const Unit *>(args.params)[slice * args.inner.value + inner];
  } else if (inner == 0) {
    raise_fault(args.fault);
  }
  static_cast<Unit *>(args.output)[position] = unit;
}

FOR_UNITS(gather, gather_args)
