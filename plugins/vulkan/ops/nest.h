// Hands a loop nest to a shader. The inner axes go in push constants; if there are more than fit,
// the host steps through the outer ones with a dispatch for each position.
#ifndef PLUGINS_VULKAN_OPS_NEST_H_
#define PLUGINS_VULKAN_OPS_NEST_H_

#include "plugins/vulkan/ops/launch.h"

typedef struct nest_axis {
  uint32_t strides[OD_LOOPS_OPERANDS];
  uint32_t size;
} nest_axis;

// Mirrors kernels/nest.glsl.
typedef struct nest_constants {
  nest_axis axes[NEST_AXES];
  uint32_t firsts[OD_LOOPS_OPERANDS];
  uint32_t first_position;
  uint32_t count;
  uint32_t fault;
  float alpha;
  float beta;
} nest_constants;

typedef struct nest_walk {
  nest_constants constants;  // Of the current dispatch.
  uint32_t rank;             // The number of axes in `constants`.
  int64_t inner_count;       // The number of positions in those axes.
  od_loops outer;
  od_cursor cursor;
  int64_t steps_taken;
} nest_walk;

// The operands start at the elements `first0`, `first1` and zero.
void nest_begin(nest_walk *walk, const od_loops *loops, int64_t max_rank, int64_t first0,
                int64_t first1);

// Moves to the first dispatch, or the next. False when there are no more.
bool nest_next(nest_walk *walk);

// The groups that copy.comp and elementwise.comp need for one dispatch.
static inline int64_t nest_group_count(const nest_walk *walk) {
  return divide_up(walk->inner_count, (int64_t)GROUP_SIZE * ELEMENTS_PER_INVOCATION);
}

#endif  // PLUGINS_VULKAN_OPS_NEST_H_
