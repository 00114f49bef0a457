// The source of a case's choices: random, or read from a script. Either way they are recorded.
#ifndef SDK_CONFORMANCE_CASES_DRAW_H_
#define SDK_CONFORMANCE_CASES_DRAW_H_

#include "sdk/conformance/job.h"

// What random choices lean towards. A script needs none, since it has the choices themselves.
typedef enum flavour {
  FLAVOUR_SMALL,
  FLAVOUR_SPECIAL,  // NaN, infinities and extreme integers.
  FLAVOUR_ODD,
  FLAVOUR_LEAST,  // The lowest rank, and sizes of one.
  FLAVOUR_EMPTY,
  FLAVOUR_COUNT,
  FLAVOUR_PLANNED  // Sizes of one to three, but for those that a plan sets.
} flavour;

enum { MAX_PLANNED_SIZES = 32, LARGEST_SIZE = 1 << 22 };

typedef struct size_slot {
  int64_t size;
  int64_t high;   // The most that it may be.
  bool is_outer;  // It is known not to be one of a tensor's last two axes.
} size_slot;

// The sizes that a case has drawn, in order.
typedef struct size_plan {
  int count;
  size_slot slots[MAX_PLANNED_SIZES];
} size_plan;

typedef struct draw {
  choices *record;
  const choices *script;  // Or null.
  uint64_t random;
  flavour flavour;
  int64_t room;  // By how much the sizes still to come may multiply the elements.
  // With the same `random` and flavour, another plan gives the same case with other sizes.
  const size_plan *plan;
  size_plan drawn;
  int64_t largest_size;    // That of the op's domain; or zero.
  bool is_sketch;          // Large tensors are left as zeros, since the case may well be refused.
  int sizes_before_zero;   // For the empty flavour, so that each axis gets its turn.
  bool must_show_flavour;  // A scalar, say, would waste an empty case.
  bool shows_flavour;
  // These two make a relative of a scripted case: one with other sizes, or other elements.
  bool is_tiny;
  uint64_t salt;
} draw;

uint64_t random_next(uint64_t *state);
int64_t random_between(uint64_t *state, int64_t low, int64_t high);
double random_fraction(uint64_t *state);

// The script's next choice, or else `proposal`; always within the range.
int64_t draw_proposed(draw *self, int64_t low, int64_t high, int64_t proposal);

int64_t draw_integer(draw *self, int64_t low, int64_t high);
int64_t draw_size(draw *self, int64_t low, int64_t high);

// As draw_size, but often anywhere up to `longest`, for the ragged edges of a tiled kernel.
int64_t draw_ragged_size(draw *self, int64_t low, int64_t longest);

void draw_sizes(draw *self, int64_t low, int64_t count, int64_t *out_sizes);

#endif  // SDK_CONFORMANCE_CASES_DRAW_H_
