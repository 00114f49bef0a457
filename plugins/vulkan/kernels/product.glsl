// Batches of [rows, depth] times [depth, columns], over the part of the depth that one pass takes.
// The shader that includes this defines the following. A place is a batch, a row and a column.
//   product                   its push constants, which start with PRODUCT_FIELDS
//   begin_product, advance    an invocation's first row and term, and each step along the depth
//   left_at, right_at         the operands' elements there
//   left_block, right_block   for each of four terms there, four rows or columns; zeros past the pass
//   is_gap                    whether an element of the left stands for no term at all
//   result_index              where a place lies; result_place, the inverse; and result_channel
//   left_runs_along_depth, right_runs_along_depth     which way the operands are contiguous
#include "epilogue.glsl"

// For int64, and for results too narrow to fill a tile.
void multiply_untiled() {
  const uint index = invocation_index();
  if (index >= product.batches * product.rows * product.columns) return;
  const uvec3 place = result_place(index);
  begin_product(place.x, place.y, product.depth_begin, 1);
  uvec2 sum = uvec2(0);
  for (uint k = product.depth_begin; k < product.depth_end; k++, advance()) {
    const uvec2 left = left_at(place.y, k);
    if (!is_gap(left.x)) sum = add(sum, multiply(left, right_at(k, place.z)));
  }
  if (INPUT != DTYPE_INT64) {
    store_sums(index, uvec4(sum.x), terms_at(result_channel(place)));
  } else {
    const uint at = product.first_result + index;
    store(at, product.depth_begin > 0 ? add(LOAD(result, OUTPUT, at), sum) : sum);
  }
}

const uint SIDE_QUADS = PRODUCT_TILE / 4;
const uint DEPTH_QUADS = PRODUCT_TILE_DEPTH / 4;
const uint BLOCKS_PER_TILE = SIDE_QUADS * DEPTH_QUADS;  // Half of a group.

// Both files define these, for a tile of each operand in shared memory:
//   put_block                 writes a block to tile 0, the left, or to tile 1
//   clear_sums, add_tiles     start the sums, and add the product of the tiles' first terms
//   end_sums, sums_at         then give an invocation one of its eight rows of a quad of columns
#ifdef COOPERATIVE
#include "cooperative_tiles.glsl"
#else
#include "plain_tiles.glsl"
#endif

// A group makes one square tile of the result. Each invocation loads one block of an operand's
// tile, and does so for the next terms while these are multiplied.
void multiply_tiled() {
  const uint across = divide_up(product.columns, PRODUCT_TILE);
  const uint down = divide_up(product.rows, PRODUCT_TILE), group = group_index();
  const uvec3 corner = uvec3(group / across / down, group / across % down * PRODUCT_TILE,
                             group % across * PRODUCT_TILE);
  if (corner.x >= product.batches) return;
  const uint self = gl_LocalInvocationID.x, side = self / BLOCKS_PER_TILE, slot = self % BLOCKS_PER_TILE;
  // Neighbouring invocations read neighbouring memory.
  const bool runs_along_depth = side == 0 ? left_runs_along_depth() : right_runs_along_depth();
  const uint quad = runs_along_depth ? slot / DEPTH_QUADS : slot % SIDE_QUADS;
  const uint term = 4 * (runs_along_depth ? slot % DEPTH_QUADS : slot / SIDE_QUADS);
  const uvec3 own = corner + 4 * uvec3(0, quad, quad);
  begin_product(own.x, own.y, product.depth_begin + term, PRODUCT_TILE_DEPTH);
  clear_sums();
  uint terms = 0;  // In the tiles.
  for (uint first = product.depth_begin;; first += PRODUCT_TILE_DEPTH, advance()) {
    Block block;
    if (side == 0) {
      block = left_block(own.y, first + term);
    } else {
      block = right_block(first + term, own.z);
    }
    if (terms > 0) add_tiles(terms);
    if (first >= product.depth_end) break;
    barrier();
    put_block(side, term, quad, block);
    barrier();
    terms = min(product.depth_end - first, PRODUCT_TILE_DEPTH);
  }
  end_sums();
  const uvec3 first = corner + uvec3(0, self / SIDE_QUADS * 8, self % SIDE_QUADS * 4);
  for (uint j = 0; j < 4 && first.z + j < product.columns; j += UNIT) {
    const Terms found = terms_at(result_channel(first) + j);
    [[unroll]] for (uint i = 0; i < 8; i++) {
      const uvec4 sums = sums_at(i);
      if (first.y + i < product.rows) {
        store_sums(result_index(first + uvec3(0, i, j)), UNIT == 4 ? sums : uvec4(sums[j]), found);
      }
    }
  }
}

void main() {
  if (has(UNTILED)) {
    multiply_untiled();
  } else {
    multiply_tiled();
  }
}
