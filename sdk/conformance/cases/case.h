// A case: one or more calls with their inputs, as a generator describes them through od_case.
#ifndef SDK_CONFORMANCE_CASES_CASE_H_
#define SDK_CONFORMANCE_CASES_CASE_H_

#include "opdock/sdk/cases.h"
#include "sdk/common/arena.h"
#include "sdk/conformance/cases/combinations.h"
#include "sdk/conformance/cases/draw.h"

enum { MAX_STEPS = 24, MAX_ATTRS = 64, MAX_TENSORS = 64, MAX_CASE_ELEMENTS = 1 << 22 };

// For a tensor whose shape the user gave.
enum { MAX_GIVEN_ELEMENTS = 1 << 27 };

enum { MOST_SPRINKLED = 4 };

typedef struct step_input {
  bool is_absent;
  const od_tensor *tensor;  // Or null, and then, unless it is absent:
  int64_t step;
  int64_t output;
} step_input;

typedef struct step {
  const char *op;
  const od_schema *schema;
  bool is_subject;
  od_attr attrs[MAX_ATTRS];
  int attr_count;
  step_input inputs[MAX_TENSORS];
  int input_count;
  const od_tensor *expected[MAX_TENSORS];  // Null where nothing is expected.
  od_code expected_error;
} step;

typedef struct tolerance {
  bool is_given;  // Otherwise it is measured: see checks/sensitivity.h.
  double ulps;
  double scale;
  double absolute;  // These two are added, whatever the dtype.
  double relative;
  double terms;  // If it is not zero, each result is a sum of so many terms, and is rounded once.
} tolerance;

// How many of the checks a case gets.
typedef enum case_depth {
  DEPTH_VALUES,  // One call, which is compared with the reference.
  DEPTH_USUAL,
  DEPTH_THOROUGH,  // Also the costly checks.
  DEPTH_REPEATED   // One call, and then one on so many copies of it that they pass 2^31 elements.
} case_depth;

typedef enum case_origin {
  ORIGIN_GENERATOR,  // Valid by its maker's word, as is an example.
  ORIGIN_SEARCH,     // Accepted by the shape function; the kernel may still refuse it.
  ORIGIN_EXAMPLE,
  ORIGIN_MUTATION,  // A valid case with something changed, so most likely invalid.
} case_origin;

typedef struct test_case {
  od_case visible;
  rig *rig;
  const combination *types;
  draw *draw;
  case_origin origin;
  case_depth depth;
  int64_t most_elements;  // In a tensor.
  bool is_forward;        // See SOURCE_FORWARD.
  bool is_rescaled;
  int coarse_fills, fine_fills;  // Of floating-point tensors. A coarse one has only halves.
  const od_tensor *sprinkled[MOST_SPRINKLED];  // The last few that may hold any special value.
  int sprinkled_count;
  bool is_discarded;
  bool keeps_dtypes;
  tolerance tolerance;
  step *steps[MAX_STEPS];
  int step_count;
  arena memory;
} test_case;

void case_begin(test_case *self, rig *setup, const combination *types, draw *source);
void case_free(test_case *self);

// The step that is being described. The first is started if need be.
step *case_current_step(test_case *self);

// Zeroed memory that the case owns.
void *case_allocate(test_case *self, size_t count, size_t size);
void case_own(test_case *self, void (*release)(void *object), void *object);

// Whether the case is one call of a stateless op, so that it can be repeated at will.
bool case_is_pure(const test_case *c);

// A stateful op may give something else each time, unless its generator knows better.
bool case_is_deterministic(const test_case *c);

// The attribute as it was given, or else its default; null if it has neither.
const od_attr *step_attr(const step *self, const char *name);

// Whether the step gives the attribute a value other than its default.
bool step_varies(const step *self, const od_attr_schema *attr);

// Which of the arguments a flattened input or output belongs to, and its dtype. Null past the end.
const od_arg_schema *step_argument(const step *self, bool is_output, int64_t index,
                                   od_dtype *out_dtype);

// Whether the signature gives a flattened input this flag, such as OD_ARG_MUTABLE.
bool step_input_has(const step *self, int64_t index, uint64_t flag);

// A call's results are its outputs and then its mutable inputs. Otherwise as step_argument.
const od_arg_schema *step_result(const step *self, int64_t index, od_dtype *out_dtype);

// The bytes of one value of an attribute's kind, or of one item if that is a list.
size_t attr_item_size(od_attr_kind kind);

// od_case_folder.
const char *case_make_folder(od_case *c);

// For people. Long tensors are cut short.
void case_describe(const test_case *self, char *text, size_t capacity);

#endif  // SDK_CONFORMANCE_CASES_CASE_H_
