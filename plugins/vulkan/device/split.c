#include "plugins/vulkan/device/split.h"

#include <math.h>

#include "plugins/vulkan/device/shader.h"
#include "plugins/vulkan/device/stream.h"

// For a dispatch that states no cost: a thousand instructions in each of 128 invocations.
enum { ASSUMED_GROUP_COST = 1 << 17 };

static double cost_of_group(const od_vulkan_dispatch *dispatch) {
  const uint32_t *counts = dispatch->group_counts;
  const double groups = (double)counts[0] * counts[1] * counts[2];
  const bool is_stated = OD_HAS_FIELD(od_vulkan_dispatch, dispatch, cost) && dispatch->cost;
  double cost = is_stated ? (double)dispatch->cost : groups * ASSUMED_GROUP_COST;
  for (uint32_t i = 0; i < dispatch->shader->binding_count; i++)
    cost += (double)dispatch->bindings[i].span.length * COST_PER_BYTE;
  return cost / groups;
}

static void size_part(dispatch_split *self) {
  dispatch_part *part = &self->part;
  double cost = self->group_cost;
  for (int axis = 0; axis < 3; axis++) {
    part->counts[axis] =
        (uint32_t)smaller(self->steps[axis], self->totals[axis] - part->first[axis]);
    cost *= part->counts[axis];
  }
  part->cost = (uint64_t)fmin(cost, (double)self->budget);
}

void split_begin(dispatch_split *self, const od_vulkan_dispatch *dispatch, uint64_t budget) {
  *self = (dispatch_split){.group_cost = cost_of_group(dispatch), .budget = budget};
  double room = dispatch->shader->reads_group_counts ? INFINITY : (double)budget / self->group_cost;
  for (int axis = 0; axis < 3; axis++) {
    self->totals[axis] = dispatch->group_counts[axis];
    self->steps[axis] = (uint32_t)fmax(1, fmin(room, self->totals[axis]));
    room /= self->totals[axis];
  }
  size_part(self);
}

bool split_next(dispatch_split *self) {
  for (int axis = 0; axis < 3; axis++) {
    self->part.first[axis] += self->part.counts[axis];
    if (self->part.first[axis] < self->totals[axis]) {
      size_part(self);
      return true;
    }
    self->part.first[axis] = 0;
  }
  return false;
}
