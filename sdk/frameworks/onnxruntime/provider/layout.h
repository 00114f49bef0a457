// Keeps tensors in the layout that their kernels want, without a Transpose round each node.
//
// A Transpose is deferred until an operation reads its result, so two that undo each other cost
// nothing. A convolution computes on channels-last tensors, and its result is a deferred Transpose
// back to ONNX's order. An op that can work in any layout then computes on the source of that
// Transpose, and defers it again.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_LAYOUT_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_LAYOUT_H_

#include "sdk/frameworks/onnxruntime/provider/builder.h"

// A layout lists ONNX's axes in the order in which they are stored. With an unknown rank it stands
// for ONNX's own order.
typedef od_dims layout;

#define PLAIN_LAYOUT ((layout){.rank = OD_UNKNOWN_RANK})

// Axis i of the result is axis `permutation[i]` of x. The permutation must be valid for x's rank.
term *transposed(builder *b, term *x, const int64_t *permutation);

// The layout that x is worth keeping in.
layout layout_of(const term *x);

// That of the first input that has one, if all the ranks are known and none is higher.
layout common_layout(term_list inputs);

// `base`, which may be plain, with one axis moved to the end.
layout with_axis_last(layout base, int64_t rank, int64_t axis);

static inline layout channels_last(int64_t rank) { return with_axis_last(PLAIN_LAYOUT, rank, 1); }

// Where an axis is stored. It may count from the end.
int64_t position_in(const layout *order, int64_t axis);

// x as it is stored. If its rank is lower than the layout's, it is broadcast as NumPy would.
term *into_layout(builder *b, term *x, const layout *order);

// The tensor that is stored as y. Later ops will keep that layout.
term *from_layout(builder *b, term *y, const layout *order);

// A vector that has an entry for each axis, in the layout's order.
term *entries_in_layout(builder *b, term *entries, const layout *order);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_LAYOUT_H_
