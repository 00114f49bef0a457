// The standard ops: TensorFlow's raw ops, with their names, attributes and meaning, and later ones
// that are called std.NAME. The only kernels here are those that touch no element, and so serve
// every device.
#include "opdock/plugin.h"

OD_PLUGIN("std", OD_RELEASE);
