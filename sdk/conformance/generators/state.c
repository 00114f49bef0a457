#include "sdk/conformance/generators/generators.h"

const generator_row state_generators[] = {{NULL, NULL}};
