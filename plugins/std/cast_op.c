#include "opdock/plugin.h"

OD_OP("Cast", "(x: SrcT; SrcT: type, DstT: type, Truncate: bool = false) -> (y: DstT)",
      .shape = od_shape_like_first_input,
      .doc = "Converts to another dtype. Truncate drops mantissa bits instead of rounding them.");
