// TensorFlow's GraphDef.
#ifndef SDK_MODEL_GRAPHDEF_H_
#define SDK_MODEL_GRAPHDEF_H_

#include "sdk/model/nodes.h"

// Adds the FunctionDef to the library of the importer's graph. A function whose dtypes depend on
// its attributes is left out, which causes an error only if it is called.
OD_MUST_USE od_status import_function(const node_importer *outer, od_string message);

// Reports a duplicate name or a missing input as INVALID_ARGUMENT: the file is at fault, whatever
// code the graph gave.
OD_MUST_USE od_status as_invalid_file(od_status status);

#endif  // SDK_MODEL_GRAPHDEF_H_
