#include "sdk/conformance/cases/size_plans.h"

#include <math.h>

enum {
  SMALL_SIZE = 3,
  SMALLEST_TILE = 64,
  MOST_TILED_VOLUME = 1 << 25,
  // For so many attempts, a plan is held to all that was wished.
  DEMANDING_ATTEMPTS = 8
};

typedef struct free_sizes {
  int count, inner_count;
  size_slot *slots[MAX_PLANNED_SIZES];  // The inner ones and then the outer, each from the last.
} free_sizes;

static free_sizes free_sizes_of(size_plan *plan) {
  free_sizes self = {0};
  for (int is_outer = 0; is_outer < 2; is_outer++) {
    self.inner_count = self.count;
    for (int i = plan->count - 1; i >= 0; i--) {
      size_slot *slot = &plan->slots[i];
      if (slot->is_outer == is_outer && slot->high >= 16) self.slots[self.count++] = slot;
    }
  }
  return self;
}

static void shuffle(size_slot **slots, int count, uint64_t *random) {
  for (int i = 1; i < count; i++) {
    const int64_t other = random_between(random, 0, i);
    size_slot *moved = slots[other];
    slots[other] = slots[i];
    slots[i] = moved;
  }
}

// A multiple of a tile that is too large becomes the largest power of two that is allowed.
static void set_size(size_slot *slot, int64_t size) {
  slot->size = size;
  if (size <= slot->high) return;
  slot->size = size % SMALLEST_TILE ? slot->high : (int64_t)1 << ilogb((double)slot->high);
}

double plan_volume(const size_plan *plan) {
  double volume = 1;
  for (int i = 0; i < plan->count; i++) volume *= fmax(1, (double)plan->slots[i].size);
  return volume;
}

static void share_volume(free_sizes *sizes, double volume, uint64_t *random) {
  shuffle(sizes->slots, sizes->count, random);
  for (int i = 0; i < sizes->count; i++) {
    const double share =
        i == sizes->count - 1 ? 1 : (0.4 + 1.2 * random_fraction(random)) / (sizes->count - i);
    set_size(sizes->slots[i], (int64_t)ceil(pow(fmax(volume, 1), share)));
    volume /= (double)sizes->slots[i]->size;
  }
}

// Says whether every size has become a multiple of the tile.
static bool tile(size_plan *plan, free_sizes *sizes, int64_t unit, int most_axes,
                 uint64_t *random) {
  shuffle(sizes->slots, sizes->inner_count, random);
  int count = 0;
  for (; count < sizes->count && count < most_axes; count++) {
    size_slot *slot = sizes->slots[count];
    const int64_t small = slot->size;
    set_size(slot, unit);
    if (plan_volume(plan) <= MOST_TILED_VOLUME) continue;
    slot->size = small;
    break;
  }
  // One axis gets several tiles. Three of them are no multiple of the next larger tile.
  if (count && 3 * plan_volume(plan) <= MOST_TILED_VOLUME) {
    set_size(sizes->slots[0], unit * random_between(random, 1, 3));
  }
  return count == sizes->count;
}

static void deepen(size_plan *plan, free_sizes *sizes, size_wish wish, int most_axes,
                   uint64_t *random) {
  set_size(sizes->slots[wish.turn], wish.size);
  sizes->inner_count -= wish.turn < sizes->inner_count;
  sizes->count--;
  memmove(&sizes->slots[wish.turn], &sizes->slots[wish.turn + 1],
          (size_t)(sizes->count - wish.turn) * sizeof(size_slot *));
  tile(plan, sizes, SMALLEST_TILE, most_axes, random);
}

bool plan_sizes(size_plan *plan, size_wish wish, int attempt, uint64_t *random) {
  free_sizes sizes = free_sizes_of(plan);
  const bool is_demanding = attempt < DEMANDING_ATTEMPTS;
  if (!sizes.count || sizes.count <= wish.turn ||
      (is_demanding && wish.style != SIZES_LONG && sizes.count < 2)) {
    return false;
  }
  // A tensor may turn out too large, or the op may tie two sizes together.
  const int most_axes = attempt < 2 * DEMANDING_ATTEMPTS ? MAX_PLANNED_SIZES : 3 - attempt % 3;
  switch (wish.style) {
    case SIZES_RAGGED:
      if (sizes.count > most_axes) sizes.count = most_axes;
      share_volume(&sizes, (double)wish.size, random);
      return true;
    case SIZES_TILED:
      return tile(plan, &sizes, wish.size, most_axes, random) || !is_demanding;
    case SIZES_DEEP:
      deepen(plan, &sizes, wish, most_axes > 2 ? 2 : most_axes - 1, random);
      return true;
    case SIZES_PERIODIC:
      set_size(sizes.slots[0], SMALLEST_TILE);
      set_size(sizes.slots[(sizes.count - 1 + attempt / DEMANDING_ATTEMPTS) % sizes.count],
               wish.size);
      return true;
    default:
      for (int i = 0; wish.size > 1 << 16 && i < sizes.count; i++) sizes.slots[i]->size = 1;
      set_size(sizes.slots[wish.turn], wish.size);
      return true;
  }
}

size_plan plan_reduced(const size_plan *plan, double volume) {
  size_plan reduced = *plan;
  double small = 1;
  for (int i = 0; i < plan->count; i++) {
    if (plan->slots[i].size <= SMALL_SIZE) small *= fmax(1, (double)plan->slots[i].size);
  }
  const double power = log(fmax(volume / small, 1)) / log(fmax(plan_volume(plan) / small, 2));
  for (size_slot *slot = reduced.slots; slot < reduced.slots + reduced.count; slot++) {
    if (slot->size <= SMALL_SIZE) continue;
    const bool is_tiled = slot->size % SMALLEST_TILE == 0;
    slot->size = llround(pow((double)slot->size, fmin(power, 1)));
    if (is_tiled && slot->size > SMALLEST_TILE) slot->size -= slot->size % SMALLEST_TILE;
  }
  return reduced;
}
