// Cast's conversions, for kernels that work in one dtype whatever their input's.
#ifndef PLUGINS_CPU_PORTABLE_CAST_H_
#define PLUGINS_CPU_PORTABLE_CAST_H_

#include "opdock/plugin.h"

// Converts `count` elements of `source`, from its element `first` on. Both dtypes are real or bool.
void cast_elements(void *target, od_dtype target_dtype, const od_tensor *source, int64_t first,
                   int64_t count);

// All the elements of `source` as `dtype`: its own if they are that already, or else in scratch.
od_status cast_to_scratch(od_compute *call, const od_tensor *source, od_dtype dtype,
                          const void **out_elements);

#endif  // PLUGINS_CPU_PORTABLE_CAST_H_
