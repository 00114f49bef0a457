// CPU kernels for the standard ops: a portable one for each, and vectorised ones for the hot ops.
#include "opdock/plugin.h"

OD_PLUGIN("cpu", OD_RELEASE);
