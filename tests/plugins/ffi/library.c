// Functions for each way in which an argument can be passed.
#include <stddef.h>
#include <stdint.h>

int variable = 1;

signed char negate(signed char x) { return (signed char)-x; }

double mix(unsigned char a, short b, unsigned c, long long d, float e, double f) {
  return a + 10.0 * b + 100.0 * c + 1000.0 * (double)d + e / 2 + f / 4;
}

unsigned short count_of(unsigned char n, const float *x) { return x ? n : 0; }

// As Fortran takes its arguments. It adds to `y`, and spoils `x`.
void repeat_(const char *mode, int *n, const int *times, double *x, double *y) {
  for (int i = 0; i < *n * *times; i++) y[i] += *mode == 'N' ? -x[i % *n] : x[i % *n];
  for (int i = 0; i < *n; i++) x[i] = 0;
  *n = -1;
}

int differences(size_t n, const int64_t *x, int64_t *y, void *unused) {
  for (size_t i = 1; i < n; i++) y[i - 1] = (int64_t)((uint64_t)x[i] - (uint64_t)x[i - 1]);
  return unused != NULL;
}

int8_t halve(int x, int *half) {
  *half = x / 2;
  return x == 123456789 ? -3 : 0;
}

// Leaves the last element alone, if asked to.
void fill(float value, int k, float *y, int skipped) {
  for (int i = 0; i < k - skipped; i++) y[i] = value;
}

void add_to(int n, float *total, const float *x) {
  for (int i = 0; i < n; i++) total[i] += x ? x[i] : 1;
}
