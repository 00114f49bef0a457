#include "plugins/cpu/common/weights.h"

#include "opdock/sdk/pages.h"

od_status pack_weight(weight_source source, const weight_layout *layout, packed_weight *out) {
  (void)source;
  void *packed = aligned_alloc(CACHE_LINE, (size_t)round_up(layout->bytes, CACHE_LINE));
  out->data = packed;
  if (!packed) return od_out_of_memory();
  od_pages_will_fill(packed, (uint64_t)layout->bytes);
  layout->pack(layout->context, packed);
  return OD_OK;
}

void packed_weight_release(packed_weight *weight) { free((void *)weight->data); }
