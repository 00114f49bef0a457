// The cpu plugin's AVX-512 kernels, built over avx512_emulation.h.
#include "opdock/plugin.h"

OD_PLUGIN("avx512_emulated", OD_RELEASE);
