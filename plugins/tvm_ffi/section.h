// One section of a description: a function, and the op that it is a kernel for.
#ifndef PLUGINS_TVM_FFI_SECTION_H_
#define PLUGINS_TVM_FFI_SECTION_H_

#include "plugins/tvm_ffi/runtime.h"

enum { MAX_ARGUMENTS = 64, MAX_RULES = 32, MAX_RANK = 8, MAX_TEXT = 256 };

// A word of `arguments`: one of the op's names, `stream`, or else a constant.
typedef struct word {
  name name;
  TVMFFIAny constant;
} word;

// `rank NAME = N` or `require NAME = VALUE`.
typedef struct rule {
  name name;
  int rank;  // Negative for a requirement.
  char required[MAX_TEXT];
} rule;

typedef struct section {
  char origin[2 * MAX_TEXT];  // "FILE:LINE", for the errors that only a use of the op can show.
  word words[MAX_ARGUMENTS];
  int word_count;  // Negative if the description leaves the order to the signature.
  rule rules[MAX_RULES];
  int rule_count;

  const runtime *runtime;
  void *function;
  bool has_barriers;
  bool is_for_own_op;  // The description defines the op, so its attributes are the function's.
} section;

// What only registration needs. Each is null if the section lacks it.
typedef struct section_keys {
  const entry *heading, *function, *signature, *constraints, *device, *doc, *gradient, *alignment,
      *arguments;
} section_keys;

// Both results start as zeros. On failure `*line` is the line at fault.
od_status section_parse(const entry *entries, int count, section *out, section_keys *out_keys,
                        int *line);

// Parses a decimal number, or true, false or none. `*text` moves past it.
od_status constant_parse(const char **text, TVMFFIAny *out);

#endif  // PLUGINS_TVM_FFI_SECTION_H_
