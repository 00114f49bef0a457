// Seeded properties that hold for every backend: an optimisation may change rounding and nothing
// else. The expected values come from each op's definition, computed term by term.
#ifndef TESTS_PLUGINS_GPU_COMMON_EXACTNESS_H_
#define TESTS_PLUGINS_GPU_COMMON_EXACTNESS_H_

#include "tests/support/graphs.h"

namespace odtest {

// Each builds one random graph from the seed, and runs it in an optimised session on `stream`,
// which is null for the CPU.
using Property = testing::AssertionResult (*)(const Context &context, od_stream *stream,
                                              uint32_t seed);

// The operands are small integers and zeros, among which lie a few huge numbers, infinities or
// NaNs. A sum of small terms must be exact whatever its neighbours hold, and NaN or infinite only
// by its own terms.
testing::AssertionResult ConvolutionIsExact(const Context &context, od_stream *stream,
                                            uint32_t seed);
testing::AssertionResult MatMulIsExact(const Context &context, od_stream *stream, uint32_t seed);

// Arithmetic with constants, batch norm and activations after an exact product give what they do
// one by one in float32. The constants cancel, overflow and underflow.
testing::AssertionResult EpilogueIsExact(const Context &context, od_stream *stream, uint32_t seed);

// Stops at the first seed that fails.
testing::AssertionResult HoldsForSeeds(Property property, uint32_t count, const Context &context,
                                       od_stream *stream = nullptr);

}  // namespace odtest

#endif  // TESTS_PLUGINS_GPU_COMMON_EXACTNESS_H_
