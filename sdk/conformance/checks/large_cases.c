// A large case is a small one that the shape function accepts, made again with other sizes. Before
// it runs, smaller ones of the same proportions show how long it would take.
#include "sdk/conformance/checks/large_cases.h"

#include <limits.h>

#include "sdk/conformance/cases/size_plans.h"
#include "sdk/conformance/checks/repeated.h"

enum {
  ATTEMPTS = 28,
  GUESSES_PER_ATTEMPT = 100,
  FIRST_VOLUME = 1 << 10,
  HUGE_ELEMENTS = 1 << 20,
  MOST_TURNS = 3,
  TRIES_FOR_REPEATS = 12
};

typedef struct large_wish {
  size_wish sizes;
  case_wish wish;
  int64_t least_elements, most_elements;  // In its largest tensor.
} large_wish;

typedef struct recipe {
  uint64_t random;
  size_plan plan;
  case_wish wish;
} recipe;

static int64_t sketch(campaign *self, const recipe *made, const size_plan *plan,
                      size_plan *out_drawn) {
  draw source = {.random = made->random, .flavour = FLAVOUR_PLANNED, .plan = plan};
  const int64_t elements = campaign_sketch(self, &source, made->wish);
  if (out_drawn) *out_drawn = source.drawn;
  return elements;
}

static bool find_small_case(campaign *self, recipe *out) {
  const int guesses = campaign_searches(self, out->wish) ? GUESSES_PER_ATTEMPT : 2;
  for (int guess = 0; guess < guesses; guess++) {
    out->random = random_next(&self->random);
    if (sketch(self, out, NULL, &out->plan) > 0) return true;
  }
  return false;
}

static bool find_recipe(campaign *self, large_wish wanted, int first_attempt, recipe *out) {
  out->wish = wanted.wish;
  for (int attempt = first_attempt, misses = 0; attempt < ATTEMPTS; attempt++) {
    const bool is_found = find_small_case(self, out);
    // Most ops allow only some of the variations.
    if (!is_found && wanted.wish.variation && ++misses == 3) return false;
    if (!is_found || !plan_sizes(&out->plan, wanted.sizes, attempt, &self->random)) continue;
    // A generator's own limits may keep every case small.
    const double least = fmin((double)wanted.least_elements, plan_volume(&out->plan) / 32);
    const int64_t elements = sketch(self, out, &out->plan, NULL);
    if (elements <= wanted.most_elements &&
        (double)elements > (attempt < ATTEMPTS - 4 ? (double)wanted.least_elements : least)) {
      return true;
    }
  }
  return false;
}

// Returns the nanoseconds that it took.
static double rehearse(campaign *self, const recipe *whole, double volume) {
  recipe smaller = *whole;
  smaller.plan = plan_reduced(&whole->plan, volume);
  smaller.wish.depth = DEPTH_VALUES;
  const int64_t start = effort_ns();
  if (sketch(self, &smaller, &smaller.plan, NULL) >= 0) campaign_try_script(self);
  return (double)(effort_ns() - start);
}

// The cost is taken to grow at least as the volume does, and as fast as it has been seen to. A step
// is also so short that it would end in time if the cost grew as the square.
static bool is_affordable(campaign *self, const recipe *made, double allowance_ns) {
  const double target = plan_volume(&made->plan),
               limit = (double)self->maker.rig->settings->time_limit_ns;
  double volume = FIRST_VOLUME, power = 1;
  if (target <= 4 * volume) return true;
  for (double cost = rehearse(self, made, volume);;) {
    double ratio = target / volume;
    while (ratio >= 2 &&
           (cost * pow(ratio, power) > allowance_ns || cost * ratio * ratio > limit / 4)) {
      ratio = ratio > 32 ? 16 : ratio / 2;
    }
    if (ratio == target / volume) return true;
    if (ratio < 2) return false;
    const double earlier = cost;
    cost = rehearse(self, made, volume *= ratio);
    power = fmax(1, fmin(3, log(cost / earlier) / log(fmax(ratio, 4))));
  }
}

typedef struct schedule {
  campaign *campaign;
  case_source source;
  int64_t budget_ns, end_ns;
} schedule;

static void try_large(const schedule *self, large_wish wanted) {
  recipe made;
  wanted.wish.source = self->source;
  if (!wanted.wish.depth) wanted.wish.depth = DEPTH_USUAL;
  const bool is_overdue = effort_ns() > self->end_ns + self->budget_ns / 2;
  if (!is_overdue && !find_recipe(self->campaign, wanted, 0, &made)) return;
  const double allowance_ns =
      fmax((double)(self->end_ns - effort_ns()) / 3, (double)self->budget_ns / 40);
  if (is_overdue || !is_affordable(self->campaign, &made, allowance_ns)) {
    job_note(
        "Its largest cases were scaled down to its speed, or its reference's: a higher "
        "--time-limit gives them more time");
  } else if (sketch(self->campaign, &made, &made.plan, NULL) >= 0) {
    campaign_try_script(self->campaign);
  }
  must(od_stream_trim_memory(self->campaign->maker.rig->stream));
}

static int64_t draw_between(const schedule *self, int64_t low, int64_t high) {
  return random_between(&self->campaign->random, low, high);
}

static int64_t most_tiled_elements(void) { return current_job->is_one_of_many ? 1 << 18 : 1 << 21; }

static void try_tiled(const schedule *self, int64_t unit) {
  try_large(self, (large_wish){{SIZES_TILED, unit, 0}, {0}, unit / 2, most_tiled_elements()});
}

static void try_long(const schedule *self, int64_t size, int turn) {
  try_large(self, (large_wish){{SIZES_LONG, size, turn}, {0}, size - 1, 1 << 19});
}

static void try_deep(const schedule *self, int turn) {
  static const int64_t widths[] = {768, 1024, 1536, 2304, 3072, 4096, 5120};
  const int64_t size = widths[draw_between(self, 0, sizeof widths / sizeof *widths - 1)];
  try_large(self, (large_wish){{SIZES_DEEP, size, turn}, {0}, size - 1, 2 * most_tiled_elements()});
}

// A negative `turn` shares the elements among the axes.
static void try_huge(const schedule *self, int turn) {
  const int64_t size = HUGE_ELEMENTS + (draw_between(self, 1, HUGE_ELEMENTS / 8) | 1);
  const size_wish sizes =
      turn < 0 ? (size_wish){SIZES_RAGGED, size, 0} : (size_wish){SIZES_LONG, size, turn};
  try_large(self, (large_wish){sizes, {0}, HUGE_ELEMENTS, (int64_t)2 * HUGE_ELEMENTS});
}

// Enough for several grains of a parallel loop, and to overflow 16 bits.
static void try_ragged(const schedule *self, int64_t volume, case_depth depth) {
  try_large(self, (large_wish){{SIZES_RAGGED, volume, 0}, {.depth = depth}, 0, 4 * volume});
}

// A run must be longer than a kernel's tile, and an index must pass 8 and 16 bits.
static void try_patterns(const schedule *self, int count) {
  static const int turns[] = {0, 1, 2, 3, 4, 5, 0, 0, 1};
  for (int i = 0; i < count && i < (int)(sizeof turns / sizeof *turns); i++) {
    const int turn = turns[i];
    for (variation kind = VARY_PADDING; kind <= VARY_INDICES; kind++) {
      const int64_t size =
          kind == VARY_INDICES && i < MOST_TURNS ? 66000 : draw_between(self, 600, 700);
      const case_wish wish = {.variation = kind, .depth = DEPTH_VALUES};
      try_large(self, (large_wish){{SIZES_LONG, size, turn}, wish, size - 1, 1 << 19});
    }
  }
}

void try_large_gradients(campaign *owner, int64_t budget_ns) {
  const schedule self = {owner, SOURCE_FORWARD, budget_ns, effort_ns() + budget_ns};
  try_ragged(&self, 1 << 15, DEPTH_USUAL);
  for (int turn = 0; turn < MOST_TURNS; turn++)
    try_long(&self, draw_between(&self, 4097, 8192), turn);
  try_tiled(&self, 128);
  try_huge(&self, -1);
}

void try_large_cases(campaign *owner, case_source source, bool is_full, int64_t budget_ns) {
  const schedule self = {owner, source, budget_ns, effort_ns() + budget_ns};
  const bool is_alone = !current_job->is_one_of_many;
  const int turn = (int)draw_between(&self, 0, 1);
  if (owner->types.main == OD_STRING) {
    try_ragged(&self, 1 << 12, DEPTH_THOROUGH);
    return;
  }
  try_ragged(&self, is_full ? 1 << 17 : 1 << 14, DEPTH_THOROUGH);
  if (!is_full) {
    if (owner->tally->reference > REFERENCE_EXPECTED)
      try_long(&self, draw_between(&self, 4097, 8192), turn);
    return;
  }
  for (int each = 0; each < MOST_TURNS; each++) {
    try_long(&self, 8192, each);
    try_long(&self, draw_between(&self, 4097, 8191), each);
  }
  try_patterns(&self, is_alone ? INT_MAX : 1);
  for (int64_t unit = 64; unit <= 256; unit *= 2) try_tiled(&self, unit);
  try_huge(&self, is_alone ? -1 : turn - 1);
  for (int each = 0; each < MOST_TURNS; each++) {
    if (is_alone || each == turn) try_deep(&self, each);
  }
  for (int each = 0; is_alone && each < MOST_TURNS; each++) {
    try_long(&self, (int64_t)512 << each, 0);
    try_long(&self, (int64_t)4096 >> each, each);
    try_ragged(&self, (int64_t)1 << (12 + 2 * each), DEPTH_USUAL);
    try_tiled(&self, (int64_t)64 << each);
    if (each < 2) try_huge(&self, each);
  }
}

void try_repeated_case(campaign *self, case_source source) {
  const large_wish wanted = {
      {SIZES_PERIODIC, REPEATED_SIZE, 0}, {.source = source, .depth = DEPTH_REPEATED}, 0, 1 << 18};
  for (int tried = 0; tried < TRIES_FOR_REPEATS; tried++) {
    recipe made;
    if (find_recipe(self, wanted, tried < 4 ? 0 : tried * 2, &made) &&
        campaign_try_script(self).is_computed)
      return;
  }
  job_note("It was not tried past 2^31 elements: no case could be repeated along an axis in time");
}
