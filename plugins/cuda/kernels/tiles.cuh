// The tiles in shared memory that products and attention multiply.
#ifndef PLUGINS_CUDA_KERNELS_TILES_CUH_
#define PLUGINS_CUDA_KERNELS_TILES_CUH_

#include "plugins/cuda/kernels/common.cuh"

constexpr int kTileDepth = PRODUCT_TILE_DEPTH;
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

// Adds the tiles' product to a thread's sums, which are for one quad of each tile's side.
template <typename T>
DEVICE void multiply_tiles(const Tile<T> &a_tile, const Tile<T> &b_tile, uint32_t row_quad,
                           uint32_t column_quad, T (&sums)[QUAD][QUAD]) {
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

#endif  // PLUGINS_CUDA_KERNELS_TILES_CUH_
