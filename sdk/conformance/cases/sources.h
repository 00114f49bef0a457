// Where cases come from, beside generators.
#ifndef SDK_CONFORMANCE_CASES_SOURCES_H_
#define SDK_CONFORMANCE_CASES_SOURCES_H_

#include <jansson.h>

#include "sdk/conformance/cases/case.h"

// Guesses a call from the signature. The shape function is to say whether the guess is any good.
// `shapes` is null, or gives the inputs' shapes as --shapes does.
void search_case(test_case *self, const json_t *shapes);

od_dims dims_from_json(const json_t *sizes);

// Gives the attribute a value that it may have, unless it is a type.
void guess_attr(test_case *self, const od_attr_schema *schema);

// Changes one thing in a case of one step, in a way that is likely to make it invalid.
void mutate_case(test_case *self);

// A change that is likely to leave a case valid. Its index picks a magnitude, or is that of an
// attribute or an input.
typedef enum variation {
  VARY_NOTHING,
  VARY_MAGNITUDE,
  VARY_ATTRIBUTE,
  VARY_PRESENCE,
  VARY_PADDING,  // A row of zeros, and a constant one.
  VARY_MASKING,  // Long runs of false, or of minus infinity, at the start or the end of each row.
  VARY_INDICES   // Integers as large as the longest axis.
} variation;

// The first few magnitudes are moderate, as finite differences need.
enum { MAGNITUDE_COUNT = 10, MODERATE_MAGNITUDE_COUNT = 2 };

// Discards a case that does not allow the change.
void vary_case(test_case *self, variation kind, int64_t index);

// Moves the values of a case into the domain that its op's author has stated, or discards it.
void confine_case(test_case *self);

// Gives a recorded call elements. It discards a case of another op, or for other dtypes.
void recorded_case(test_case *self, const recorded_call *call);

const char *example_op(const json_t *examples, size_t index);

// Discards the case if the example is of another op, or for other dtypes.
void example_case(test_case *made, const json_t *examples, size_t index);

#endif  // SDK_CONFORMANCE_CASES_SOURCES_H_
