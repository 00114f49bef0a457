// Turns the sizes of a small case into those that real models and fast paths have.
#ifndef SDK_CONFORMANCE_CASES_SIZE_PLANS_H_
#define SDK_CONFORMANCE_CASES_SIZE_PLANS_H_

#include "sdk/conformance/cases/draw.h"

typedef enum size_style {
  SIZES_RAGGED,    // Any, with a product of about `size`.
  SIZES_TILED,     // Multiples of `size`, on as many axes at once as there is room for.
  SIZES_LONG,      // One axis has `size`, and the others stay small.
  SIZES_DEEP,      // One axis has `size`, and two others are multiples of 64.
  SIZES_PERIODIC,  // The first has `size`, and the last 64.
} size_style;

typedef struct size_wish {
  size_style style;
  int64_t size;
  int turn;  // Which axis is the one: the inner ones come first, from the last.
} size_wish;

// False if the plan lacks such axes. A later `attempt` asks for less.
bool plan_sizes(size_plan *plan, size_wish wish, int attempt, uint64_t *random);

// The product of the sizes, which stands for the work in a case.
double plan_volume(const size_plan *plan);

// A plan of the same proportions, with about this smaller volume.
size_plan plan_reduced(const size_plan *plan, double volume);

#endif  // SDK_CONFORMANCE_CASES_SIZE_PLANS_H_
