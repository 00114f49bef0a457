// The parts of od_graphdef_export that libtensorflow also uses.
#ifndef SDK_MODEL_GRAPHDEF_EXPORT_H_
#define SDK_MODEL_GRAPHDEF_EXPORT_H_

#include "opdock/graph.h"
#include "opdock/sdk/wire_writer.h"

// A string attribute that is exported as the node's device.
#define DEVICE_NOTE "_opdock_device"

// The first GraphDef version in which a placeholder can be a scalar. A later version would make
// TensorFlow refuse the ops that it has deprecated since.
enum { EXPORTED_PRODUCER = 22 };

// The fields of a NodeDef, for an operation that is not in a function.
OD_MUST_USE od_status put_node_def(od_wire_writer *writer, od_graph *graph,
                                   od_operation *operation);

#endif  // SDK_MODEL_GRAPHDEF_EXPORT_H_
