// Finding the largest values of any real dtype, in order.
#ifndef PLUGINS_CPU_PORTABLE_RANKING_H_
#define PLUGINS_CPU_PORTABLE_RANKING_H_

#include "opdock/plugin.h"

typedef struct ranked_value {
  uint64_t key;      // Orders as the value does.
  int64_t position;  // Among the elements that were ranked.
} ranked_value;

// Stores the `k` largest of the elements [first, first + count) in `best`, the largest first.
// Equal values keep their order, and NaN comes last. 0 < k <= count.
void rank_largest(const od_tensor *values, int64_t first, int64_t count, int64_t k,
                  ranked_value *best);

#endif  // PLUGINS_CPU_PORTABLE_RANKING_H_
