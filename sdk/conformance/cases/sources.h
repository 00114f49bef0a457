// Where cases come from, beside generators.
#ifndef SDK_CONFORMANCE_CASES_SOURCES_H_
#define SDK_CONFORMANCE_CASES_SOURCES_H_

#include <jansson.h>

#include "sdk/conformance/cases/case.h"

// Guesses a call from the signature. The shape function is to say whether the guess is any good.
void search_case(test_case *self);

// Changes one thing in a case of one step, in a way that is likely to make it invalid.
void mutate_case(test_case *self);

// The array of examples in a file, which is checked as far as it can be without the ops.
json_t *examples_read(const char *path);

const char *example_op(const json_t *examples, size_t index);

// Discards the case if the example is of another op, or for other dtypes.
void example_case(test_case *made, const json_t *examples, size_t index);

#endif  // SDK_CONFORMANCE_CASES_SOURCES_H_
