// The shapes in a signature: reading them, and working out how each named size is found.
#ifndef CORE_OP_SHAPE_SCHEMA_H_
#define CORE_OP_SHAPE_SCHEMA_H_

#include "core/op/scanner.h"
#include "opdock/inspect.h"

// Reads "[..., d]". Its names stay unresolved until schema_resolve_sizes.
OD_MUST_USE od_status scan_shape_schema(scanner *in, const od_shape_schema **out_shape);

// For a schema whose arguments and attributes have been read. Turns each name in its shapes into an
// attribute or a named size, and fills in `sizes`. It fails if the inputs do not decide some size.
OD_MUST_USE od_status schema_resolve_sizes(arena *memory, od_schema *schema);

// Whether any argument has a shape.
bool schema_has_shapes(const od_schema *schema);

#endif  // CORE_OP_SHAPE_SCHEMA_H_
