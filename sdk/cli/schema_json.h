#ifndef SDK_CLI_SCHEMA_JSON_H_
#define SDK_CLI_SCHEMA_JSON_H_

#include "opdock/inspect.h"

// Prints an op, with its list of od_kernel_info, to stdout as one JSON object.
void print_schema_json(const od_schema *schema, const od_list *kernels);

#endif  // SDK_CLI_SCHEMA_JSON_H_
