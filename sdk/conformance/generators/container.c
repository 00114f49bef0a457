#include "sdk/conformance/generators/generators.h"

const generator_row container_generators[] = {{NULL, NULL}};
