#version 450
// Running sums of the positions [begin, end) of each line. Each lane sums one run of them, and then
// goes through that run again, starting from the totals before it.
#include "common.glsl"

layout(binding = 1) readonly buffer Source { uint source[]; };
// Each line's total so far, if there are several passes.
layout(binding = 2) buffer Carries { uvec2 carries[]; };

layout(push_constant) uniform Scan {
  uint lines, len, inner, is_exclusive, is_reversed;  // As in gpu_scan_plan.
  uint lanes, begin, end;
} scan;

shared uvec2 totals[GROUP_SIZE];

void main() {
  // Neighbouring invocations take neighbouring lines, unless the lines are contiguous.
  const uint self = gl_LocalInvocationID.x, slots = GROUP_SIZE / scan.lanes;
  const uint apart = scan.inner == 1 ? 1 : slots, lane = self / apart % scan.lanes;
  const uint line = group_index() * slots + (scan.inner == 1 ? self / scan.lanes : self % slots);
  const uint run = divide_up(scan.end - scan.begin, scan.lanes), begin = scan.begin + lane * run;
  const uint count = line < scan.lines && begin < scan.end ? min(run, scan.end - begin) : 0;
  const uint start = scan.is_reversed != 0 ? scan.len - 1 - begin : begin;
  const uint first = (line / scan.inner * scan.len + start) * scan.inner + line % scan.inner;
  const uint step = scan.is_reversed != 0 ? -scan.inner : scan.inner;
  const uvec2 carry = lane == 0 && count > 0 && scan.begin > 0 ? carries[line] : uvec2(0);
  uvec2 total = carry;
  for (uint i = 0, at = first; i < count; i++, at += step) total = add(total, LOAD(source, STORED, at));
  totals[self] = total;
  barrier();
  total = carry;
  for (uint back = lane; back > 0; back--) total = add(total, totals[self - back * apart]);
  for (uint i = 0, at = first; i < count; i++, at += step) {
    const uvec2 before = total;
    total = add(total, LOAD(source, STORED, at));
    store(at, scan.is_exclusive != 0 ? before : total);
  }
  if (lane == scan.lanes - 1 && line < scan.lines && scan.end < scan.len) carries[line] = total;
}
