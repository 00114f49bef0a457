// Makes the cases of one op from all the sources that it has.
#ifndef SDK_CONFORMANCE_CASES_MAKER_H_
#define SDK_CONFORMANCE_CASES_MAKER_H_

#include "sdk/conformance/cases/sources.h"

typedef enum case_source {
  SOURCE_STANDARD,  // The generator of a standard op, or else the search.
  SOURCE_AUTHOR,
  SOURCE_EXAMPLES,
  SOURCE_SHAPES,   // A recorded call; or else the search, with shapes that the user gave.
  SOURCE_FORWARD,  // A case of an op whose gradient is to be checked.
} case_source;

typedef struct case_maker {
  rig *rig;
  od_case_fn standard;  // Each of these may be null.
  od_case_fn author;
  const json_t *examples;
  const json_t *shapes;
  const struct case_maker *forward;
} case_maker;

// What a random case is to be. These are its first choices, so a script overrides them.
typedef struct case_wish {
  case_source source;
  bool is_mutated;
  case_depth depth;
  variation variation;
  int64_t variation_index;
  int64_t index;               // Of the example or the shapes.
  case_source forward_source;  // For a forward case, its own.
} case_wish;

// Fails the job if the op's domain names what the op lacks.
case_maker case_maker_for(rig *setup);

// `out` needs case_free, even if it is discarded.
void case_make(const case_maker *self, const combination *types, draw *source, case_wish wish,
               test_case *out);

// The case of the same choices, with every size as small as it can be, or with other elements.
void case_make_relative(const case_maker *self, const test_case *original, bool is_tiny,
                        uint64_t salt, test_case *out);

#endif  // SDK_CONFORMANCE_CASES_MAKER_H_
