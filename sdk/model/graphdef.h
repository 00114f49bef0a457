// TensorFlow's GraphDef.
#ifndef SDK_MODEL_GRAPHDEF_H_
#define SDK_MODEL_GRAPHDEF_H_

#include "sdk/model/nodes.h"

// Adds the FunctionDef to the library of the importer's graph. One whose dtypes depend on its
// attributes is left out, and is missed only if it is called.
OD_MUST_USE od_status import_function(const node_importer *outer, od_string message);

// A duplicate name or a missing input is a flaw of the file, whatever the graph calls it.
OD_MUST_USE od_status as_flaw_of_file(od_status status);

#endif  // SDK_MODEL_GRAPHDEF_H_
