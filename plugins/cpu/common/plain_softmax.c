// Softmax of one row, for the levels and types that have no vectorised loop.
#include <tgmath.h>

#include "plugins/cpu/common/normalize.h"

enum { SUM_BLOCK = 256 };  // Sums this long are added to the total as one term, for accuracy.

// Subtracting the largest element keeps exp from overflowing. A NaN spreads through the sum.
#define DEFINE_SOFTMAX(name, Element)                                                 \
  softmax_sums name(const void *input, void *output, int64_t count, bool takes_log) { \
    const Element *x = input;                                                         \
    Element *y = output;                                                              \
    Element largest = x[0];                                                           \
    for (int64_t i = 1; i < count; i++) largest = x[i] > largest ? x[i] : largest;    \
    double total = 0;                                                                 \
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {                      \
      double sum = 0;                                                                 \
      for (int64_t i = first; i < min_int(first + SUM_BLOCK, count); i++) {           \
        const Element power = exp(x[i] - largest);                                    \
        y[i] = takes_log ? x[i] - largest : power;                                    \
        sum += power;                                                                 \
      }                                                                               \
      total += sum;                                                                   \
    }                                                                                 \
    const double log_total = log(total);                                              \
    for (int64_t i = 0; i < count; i++)                                               \
      y[i] = (Element)(takes_log ? y[i] - log_total : y[i] / total);                  \
    return (softmax_sums){largest, total};                                            \
  }

DEFINE_SOFTMAX(plain_softmax_float32, float)
DEFINE_SOFTMAX(plain_softmax_float64, double)
