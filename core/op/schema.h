// Signatures and kernel constraints, read from their text.
#ifndef CORE_OP_SCHEMA_H_
#define CORE_OP_SCHEMA_H_

#include "core/base/arena.h"
#include "opdock/inspect.h"

// Fills in the inputs, outputs and attributes from `schema->signature`.
OD_MUST_USE od_status schema_parse(arena *memory, od_schema *schema);

// Whether the argument stands for any number of tensors.
bool arg_is_list(const od_schema *schema, const od_arg_schema *arg);

// The OD_ARG_* flags that any input has.
uint64_t schema_input_flags(const od_schema *schema);

// Parses constraints such as "T: {float32, float64}, Tidx: int32" into a list of dtypes for each
// attribute.
OD_MUST_USE od_status constraints_parse(arena *memory, const char *constraints,
                                        const od_attr **out_lists, int64_t *out_count);

// Whether `names`, separated by commas, has this one.
bool names_include(const char *names, const char *name);

// Checks that a kernel's constraints parse. Given a schema, it also checks the names of the
// attributes and arguments that the kernel mentions.
OD_MUST_USE od_status kernel_def_check(const od_kernel_def *def, const od_schema *schema);

// -1 if the op has no such attribute.
int64_t schema_attr_index(const od_schema *schema, const char *name);

// The error for an attribute that the op lacks. It suggests a similar name.
__attribute__((returns_nonnull)) OD_MUST_USE od_status schema_unknown_attr(const od_schema *schema,
                                                                           const char *name);

// Checks a value of the right kind against the attribute's allowed values and minimum.
OD_MUST_USE od_status schema_check_value(const od_attr_schema *schema, const od_attr *value);

// Whether two signatures differ in spacing at most.
bool signatures_match(const char *a, const char *b);

#endif  // CORE_OP_SCHEMA_H_
