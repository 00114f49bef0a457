// The attributes of the two ops, which their kernels and references share.
#ifndef AUDIO_H_
#define AUDIO_H_

#include <math.h>
#include <opdock/sdk/dims.h>

#define AUDIO_PI 3.14159265358979323846
// A filter's energy is raised to this before its logarithm is taken.
#define ENERGY_FLOOR 1e-12

typedef struct spectrogram_attrs {
  int64_t window_size, stride;
  int64_t fft_size;  // The window's size, rounded up to a power of two.
  bool squared;
} spectrogram_attrs;

typedef struct mfcc_attrs {
  double lowest_hz, highest_hz;
  int64_t filter_count, coefficient_count;
} mfcc_attrs;

od_status spectrogram_read_attrs(od_node *node, spectrogram_attrs *out);
od_status mfcc_read_attrs(od_node *node, mfcc_attrs *out);

static inline double mel_of(double hz) { return 1127 * log1p(hz / 700); }

#endif  // AUDIO_H_
