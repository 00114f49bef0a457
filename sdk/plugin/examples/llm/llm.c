// Kernels for a language model. Each op has a file, with its signature at the end.
#include <opdock/plugin.h>

OD_PLUGIN("llm", "1.0.0");
