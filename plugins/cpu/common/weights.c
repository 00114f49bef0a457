#include "plugins/cpu/common/weights.h"

#include "opdock/sdk/pages.h"

static void fill(void *untyped, void *packed) {
  const weight_layout *layout = untyped;
  od_pages_will_fill(packed, (uint64_t)layout->bytes);
  layout->pack(layout->context, packed);
}

od_status pack_weight(weight_source source, const weight_layout *layout, packed_weight *out) {
  return od_node_pack(source.node, source.is_still_read ? -1 : source.input,
                      (uint64_t)layout->bytes, fill, (void *)layout, &out->data);
}
