// Defines one op when it is mapped, and one that exists already when it is started.
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void Define(const char *name) {
  TF_Status *ignored = TF_NewStatus();
  TF_OpDefinitionBuilder *builder = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(builder, "x: int64");
  TF_RegisterOpDefinition(builder, ignored);
  TF_DeleteStatus(ignored);
}

__attribute__((constructor)) static void DefineWhenMapped() { Define("DefinedWhenMapped"); }

void TF_InitKernel() { Define("AddV2"); }
