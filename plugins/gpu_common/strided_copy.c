#include "plugins/gpu_common/strided_copy.h"

// The part of the copy that is being split. It changes in place, so the recursion needs little
// stack.
typedef struct splitter {
  gpu_copy_piece part;
  gpu_copy_limits limits;
  gpu_copy_fn launch;
  void *user_data;
} splitter;

// The innermost axis of the result is a contiguous run of bytes.
static od_status loops_in_bytes(const od_strided_copy *copy, od_loops *out) {
  const int64_t size = copy->element_bytes;
  od_loops_init(out);
  for (int64_t axis = 0; axis < copy->shape.rank; axis++) {
    if (copy->shape.dims[axis] == 1) continue;  // Its strides may be anything.
    od_loops_append(out, copy->shape.dims[axis], copy->source_strides[axis] * size,
                    copy->target_strides[axis] * size, 0);
  }
  if (out->rank == OD_DIMS_MAX_RANK) return od_errorf(OD_UNIMPLEMENTED, "a copy has too many axes");
  od_loops_append(out, size, 1, 1, 0);
  return OD_OK;
}

// Rewrites loops over bytes as loops over the widest unit that fits.
static void choose_unit(gpu_copy_piece *part, uint32_t widest) {
  od_loops *loops = &part->loops;
  const int64_t inner = loops->rank - 1;
  part->unit_bytes = 1;
  if (loops->strides[inner][OD_COPY_SOURCE] != 1 || loops->strides[inner][OD_COPY_TARGET] != 1) {
    return;  // The elements are single bytes, which are not neighbours.
  }
  uint64_t bits = widest | part->source.offset | part->target.offset | (uint64_t)loops->dims[inner];
  for (int64_t axis = 0; axis < inner; axis++) {
    bits |= (uint64_t)(loops->strides[axis][OD_COPY_SOURCE] | loops->strides[axis][OD_COPY_TARGET]);
  }
  part->unit_bytes = 1U << __builtin_ctzll(bits);
  loops->dims[inner] /= part->unit_bytes;
  for (int64_t axis = 0; axis < inner; axis++) {
    loops->strides[axis][OD_COPY_SOURCE] /= part->unit_bytes;
    loops->strides[axis][OD_COPY_TARGET] /= part->unit_bytes;
  }
}

static uint64_t extent_of(const gpu_copy_piece *part, int operand) {
  int64_t last = 0;
  for (int64_t axis = 0; axis < part->loops.rank; axis++) {
    last += (part->loops.dims[axis] - 1) * part->loops.strides[axis][operand];
  }
  return (uint64_t)(last + 1) * part->unit_bytes;
}

// The axis to cut in two, or -1 if the part fits one launch. No two elements of the target
// coincide, so a target that fits also bounds the number of units.
static int64_t axis_to_cut(const splitter *self) {
  const od_loops *loops = &self->part.loops;
  int64_t rank = 0, shortest = -1, farthest = -1, farthest_reach = -1;
  for (int64_t axis = 0; axis < loops->rank; axis++) {
    if (loops->dims[axis] == 1) continue;
    rank++;
    if (shortest < 0 || loops->dims[axis] < loops->dims[shortest]) shortest = axis;
    const int64_t *strides = loops->strides[axis];
    const int64_t reach =
        (loops->dims[axis] - 1) * (strides[OD_COPY_SOURCE] + strides[OD_COPY_TARGET]);
    if (reach > farthest_reach) farthest = axis, farthest_reach = reach;
  }
  if (rank > self->limits.rank) return shortest;
  const bool fits = extent_of(&self->part, OD_COPY_SOURCE) <= self->limits.span_bytes &&
                    extent_of(&self->part, OD_COPY_TARGET) <= self->limits.span_bytes;
  return fits ? -1 : farthest;
}

__attribute__((noinline)) static od_status launch_part(const splitter *self) {
  const gpu_copy_piece *part = &self->part;
  gpu_copy_piece piece = {
      .target = {part->target.handle, part->target.offset, extent_of(part, OD_COPY_TARGET)},
      .source = {part->source.handle, part->source.offset, extent_of(part, OD_COPY_SOURCE)},
      .unit_bytes = part->unit_bytes};
  od_loops_init(&piece.loops);
  for (int64_t axis = 0; axis < part->loops.rank; axis++) {
    const int64_t *strides = part->loops.strides[axis];
    od_loops_append(&piece.loops, part->loops.dims[axis], strides[OD_COPY_SOURCE],
                    strides[OD_COPY_TARGET], 0);
  }
  return self->launch(self->user_data, &piece);
}

// On success the part is as it was before.
static od_status split(splitter *self) {
  const int64_t axis = axis_to_cut(self);
  if (axis < 0) return launch_part(self);
  gpu_copy_piece *part = &self->part;
  const int64_t size = part->loops.dims[axis], half = size / 2;
  const int64_t *strides = part->loops.strides[axis];
  const uint64_t source_step = (uint64_t)(half * strides[OD_COPY_SOURCE]) * part->unit_bytes;
  const uint64_t target_step = (uint64_t)(half * strides[OD_COPY_TARGET]) * part->unit_bytes;
  part->loops.dims[axis] = half;
  OD_TRY(split(self));
  part->loops.dims[axis] = size - half;
  part->source.offset += source_step;
  part->target.offset += target_step;
  OD_TRY(split(self));
  part->loops.dims[axis] = size;
  part->source.offset -= source_step;
  part->target.offset -= target_step;
  return OD_OK;
}

od_status gpu_copy_strided(const od_strided_copy *copy, gpu_copy_limits limits, gpu_copy_fn launch,
                           void *user_data) {
  splitter self = {.part = {.target = copy->target, .source = copy->source},
                   .limits = limits,
                   .launch = launch,
                   .user_data = user_data};
  OD_TRY(loops_in_bytes(copy, &self.part.loops));
  choose_unit(&self.part, limits.unit_bytes);
  return split(&self);
}
