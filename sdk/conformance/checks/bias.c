#include "sdk/conformance/checks/bias.h"

#include <float.h>
#include <inttypes.h>

enum { LEAST_LINE = 16, LEAST_FOR_NOISE = 256, STANDARD_ERRORS = 5 };

// In the dtype's epsilons. Truncation leans by 0.36. One factor that is rounded can take a whole
// row with it, by up to 0.5. Two roundings before the last add 0.21 of what went into them.
static const double most_overall_lean = 0.2, most_lean = 0.75, most_noise = 0.3;

// Sums for the least-squares fit of error = slope × want.
typedef struct fit {
  double error_by_want, want_squares, want_fourths;
  double weighted_squares, error_by_cubes;  // For the residuals.
  double arithmetic, allowed_squares;       // What the tolerance alone could put in error_by_want.
} fit;

static void add(fit *self, double error, double want, double arithmetic, double allowed) {
  const double weighted = error * want, square = want * want;
  self->error_by_want += weighted;
  self->want_squares += square;
  self->want_fourths += square * square;
  self->weighted_squares += weighted * weighted;
  self->error_by_cubes += weighted * square;
  self->arithmetic += arithmetic * fabs(want);
  self->allowed_squares += allowed * allowed * square;
}

static double slope_of(const fit *self) { return self->error_by_want / self->want_squares; }

static bool leans(const fit *self, double most) {
  const double slope = slope_of(self);
  const double residual = self->weighted_squares - 2 * slope * self->error_by_cubes +
                          slope * slope * self->want_fourths;
  return fabs(self->error_by_want) > most * self->want_squares + self->arithmetic +
                                         sqrt(self->allowed_squares) +
                                         STANDARD_ERRORS * sqrt(fmax(residual, 0));
}

static bool describe(const fit *line, const char *place, int64_t index, char *text,
                     size_t capacity) {
  char where[48] = "";
  if (place) snprintf(where, sizeof where, " in %s %" PRId64, place, index);
  snprintf(text, capacity, " is biased%s: on average it is %.2g%% too %s", where,
           100 * fabs(slope_of(line)), slope_of(line) > 0 ? "large" : "small");
  return true;
}

typedef struct survey {
  fit whole, *columns;
  double error_squares;  // Beyond those of the exact result's own rounding.
  double arithmetic_squares;
} survey;

static bool is_noisy(const survey *self, const allowance *allowed, char *text, size_t capacity) {
  const fit *whole = &self->whole;
  if (allowed->rounding_per_scale == 0 ||
      whole->want_squares * whole->want_squares <= LEAST_FOR_NOISE * whole->want_fourths) {
    return false;
  }
  const double epsilon = allowed->limits.epsilon;
  const double size = sqrt(whole->want_squares + allowed->measured->scale_squares);
  if (sqrt(fmax(self->error_squares, 0)) <=
      most_noise * epsilon * size + sqrt(self->arithmetic_squares)) {
    return false;
  }
  snprintf(text, capacity,
           " is off by %.2g%% on average, which is more than a few roundings to %s explain. Sums "
           "must be kept in float32",
           100 * sqrt(self->error_squares / whole->want_squares), od_dtype_name(allowed->dtype));
  return true;
}

// The exact result's own rounding is left out of the lean, since it need not average out.
static bool survey_row(survey *self, const allowance *allowed, const od_tensor *got,
                       const od_tensor *want, int64_t first, int64_t width, fit *out_row) {
  *out_row = (fit){0};
  for (int64_t i = first; i < first + width; i++) {
    const double ours = real_at(got, i), theirs = real_at(want, i);
    const double most = allowed_error(allowed, theirs, i),
                 arithmetic = arithmetic_error(allowed, theirs, i);
    const double rounded = od_round_to_dtype(theirs, allowed->dtype), error = ours - rounded;
    // An element that a few roundings could change altogether shows no lean.
    if (!isfinite(error) || !(most - arithmetic <= fabs(theirs) / 2)) continue;
    add(&self->whole, error, theirs, arithmetic, most);
    add(out_row, error, theirs, arithmetic, most);
    if (self->columns) add(&self->columns[i - first], error, theirs, arithmetic, most);
    self->error_squares +=
        (ours - theirs) * (ours - theirs) - (rounded - theirs) * (rounded - theirs);
    self->arithmetic_squares += arithmetic * arithmetic;
  }
  return width >= LEAST_LINE && leans(out_row, most_lean * allowed->limits.epsilon);
}

bool find_bias(const test_case *c, const allowance *allowed, const od_tensor *got,
               const od_tensor *want, char *text, size_t capacity) {
  const double epsilon = allowed->limits.epsilon;
  if (epsilon <= FLT_EPSILON || allowed->rounding_relative == 0 || !got->rank || !got->count) {
    return false;
  }
  const int64_t width = got->dims[got->rank - 1], rows = got->count / width;
  survey self = {.columns = rows >= LEAST_LINE ? must_allocate((size_t)width, sizeof(fit)) : NULL};
  bool is_found = false;
  for (int64_t index = 0; index < rows; index++) {
    fit row;
    if (survey_row(&self, allowed, got, want, index * width, width, &row) && !is_found) {
      is_found = describe(&row, "row", index, text, capacity);
    }
  }
  for (int64_t index = 0; self.columns && index < width && !is_found; index++) {
    if (leans(&self.columns[index], most_lean * epsilon)) {
      is_found = describe(&self.columns[index], "column", index, text, capacity);
    }
  }
  free(self.columns);
  // Elements that are much alike are rounded alike.
  const bool is_varied =
      rows >= LEAST_LINE && width >= LEAST_LINE && !c->coarse_fills && !c->is_rescaled;
  if (leans(&self.whole, (is_varied ? most_overall_lean : most_lean) * epsilon)) {
    return describe(&self.whole, NULL, 0, text, capacity);
  }
  return is_found || (is_varied && is_noisy(&self, allowed, text, capacity));
}
