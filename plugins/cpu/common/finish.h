// What a fused product does to each float32 sum before it stores it: see opdock/sdk/epilogue.h.
#ifndef PLUGINS_CPU_COMMON_FINISH_H_
#define PLUGINS_CPU_COMMON_FINISH_H_

#include "opdock/sdk/epilogue.h"
#include "plugins/cpu/common/kernel.h"

enum {
  CPU_CONSTANT_ABILITIES = OD_EPILOGUE_SCALING | OD_EPILOGUE_OFFSETS,
  CPU_EPILOGUE_ABILITIES = CPU_CONSTANT_ABILITIES | OD_EPILOGUE_RESIDUAL | OD_EPILOGUE_RESHAPING
};

// An epilogue with the tensors of one call.
typedef struct finish {
  const float *offsets[OD_EPILOGUE_MAX_OFFSETS];
  const float *scale;  // Null if it and the offsets would change nothing.
  const float *shift;
  const float *residual;  // Laid out like the output; or null.
  float *output;
  int64_t channels;
  float lowest;
  float highest;
} finish;

// For a product of `count` elements. Gives `storage`, filled in; or null if the kernel is not
// fused, which its epilogue shows by having no channels.
od_status finish_for_call(const od_epilogue *epilogue, od_compute *call, int64_t count,
                          finish *storage, const finish **out_finish);

// Applies the epilogue to an output that holds only the sums.
od_status finish_afterwards(od_compute *call, const finish *terms);

#endif  // PLUGINS_CPU_COMMON_FINISH_H_
