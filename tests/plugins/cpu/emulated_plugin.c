// Some of the cpu plugin's kernels, built over an emulation of their instructions.
#include "opdock/plugin.h"

OD_PLUGIN("emulated", OD_RELEASE);
