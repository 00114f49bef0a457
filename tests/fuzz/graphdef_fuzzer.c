// A GraphDef is imported, exported, planned and run.
#include "opdock/model.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  od_graph *graph;
  if (!succeeded(od_graphdef_import(shared_context(), data, size, &graph))) return 0;
  accepted_inputs++;
  od_tensor *exported;
  if (succeeded(od_graphdef_export(graph, &exported))) od_tensor_release(exported);
  od_operation *last = od_graph_operation(graph, od_graph_operation_count(graph) - 1);
  if (last) try_running(graph, &last, 1);
  od_graph_release(graph);
  return 0;
}
