// Small expressions that many translations share: shapes, which are constants where they are known,
// slices and casts.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_ALGEBRA_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_ALGEBRA_H_

#include "sdk/frameworks/onnxruntime/provider/layout.h"

// The next two decline where they have no answer, and then return zero.
int64_t rank_of(builder *b, const term *x);
int64_t resolve_axis(builder *b, int64_t axis, int64_t rank);

// What is known of a size. The axis may count from the end.
int64_t known_size(const term *x, int64_t axis);

// The number of entries of a vector. It declines unless that is known, and at most twice the
// highest rank.
int64_t length_of(builder *b, const term *entries);

// The entries of a short constant, or an unknown rank.
od_dims known_entries(const term *entries);

// These are int64: the shape, the sizes of the axes [begin, end), and the scalar size of an axis.
term *shape_of(builder *b, term *x);
term *sizes_of(builder *b, term *x, int64_t begin, int64_t end);
term *size_of(builder *b, term *x, int64_t axis);

// A vector of `count` copies of an int64.
term *repeated(builder *b, int64_t count, int64_t value);

// The vector `defaults`, with `entries` at the positions `axes`, or at the start if that is null.
term *spread(builder *b, term *defaults, term *axes, term *entries);

term *joined(builder *b, int64_t axis, term_list parts);

// The positions [begin, end) of the first axis.
term *sliced(builder *b, term *x, int64_t begin, int64_t end);

// x as a matrix, whose rows are the axes before `axis`.
term *flattened(builder *b, term *x, int64_t axis);

term *as_scalar(builder *b, term *x);
term *squeezed(builder *b, term *x, int64_t axis);

// A vector that broadcasts along one axis of a tensor of `rank`.
term *along_axis(builder *b, term *entries, int64_t axis, int64_t rank);

// 0, 1 and so on, up to an int64 scalar.
term *positions_below(builder *b, term *limit);

// It keeps the layout. Null stays null.
term *cast(builder *b, term *x, od_dtype dtype);

// Either bound may be null.
term *clamped(builder *b, term *x, term *lowest, term *highest);

// A reduction such as "Sum", in x's layout.
term *reduced(builder *b, const char *op, term *x, term *axes, bool keeps_axes);

// The vector of the axes [begin, end).
term *axis_range(builder *b, int64_t begin, int64_t end);

// An elementwise op on one tensor in its layout, and on two in their common one.
term *mapped(builder *b, const char *op, term *x);
term *combined(builder *b, const char *op, term *x, term *y);

// x, of which the graph is told, and each run checks, that it fits `shape`.
term *ensured(builder *b, term *x, od_shape shape);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_ALGEBRA_H_
