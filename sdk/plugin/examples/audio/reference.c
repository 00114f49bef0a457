// For `opdock check`: both ops straight from their definitions, and how to make valid cases.
#include <complex.h>
#include <opdock/sdk/cases.h>
#include <opdock/sdk/state.h>

#include "audio.h"

static od_status create_spectrogram(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  spectrogram_attrs attrs;
  OD_TRY(spectrogram_read_attrs(node, &attrs));
  return od_kernel_from_state(&attrs, sizeof attrs, out_kernel);
}

// One term of the discrete Fourier transform: a polynomial in a root of unity, by Horner's rule.
static double power_of(const spectrogram_attrs *attrs, const double *windowed, int64_t bin) {
  const double complex root = cexp(-2 * AUDIO_PI * I * (double)bin / (double)attrs->fft_size);
  double complex sum = 0;
  for (int64_t i = attrs->window_size - 1; i >= 0; i--) sum = sum * root + windowed[i];
  return creal(sum * conj(sum));
}

static od_status compute_spectrogram(void *kernel, od_compute *call) {
  const spectrogram_attrs *attrs = kernel;
  const float *input = call->inputs[0]->data;
  const int64_t *dims = call->outputs[0]->dims;
  float *out = call->outputs[0]->data;
  void *scratch;
  OD_TRY(od_compute_scratch(call, (uint64_t)attrs->window_size * sizeof(double), &scratch));
  double *windowed = scratch;
  for (int64_t channel = 0; channel < dims[0]; channel++) {
    for (int64_t frame = 0; frame < dims[1]; frame++) {
      for (int64_t i = 0; i < attrs->window_size; i++) {
        const double sine = sin(AUDIO_PI * (double)i / (double)attrs->window_size);
        windowed[i] = sine * sine * input[(frame * attrs->stride + i) * dims[0] + channel];
      }
      for (int64_t bin = 0; bin < dims[2]; bin++) {
        const double power = power_of(attrs, windowed, bin);
        *out++ = (float)(attrs->squared ? power : sqrt(power));
      }
    }
  }
  return OD_OK;
}

static void make_spectrogram_case(od_case *c) {
  od_case_attr(c, od_attr_int("window_size", od_case_int(c, 2, 70)));
  od_case_attr(c, od_attr_int("stride", od_case_int(c, 1, 80)));
  od_case_attr(c, od_attr_bool("magnitude_squared", od_case_chance(c, 50)));
  int64_t dims[2];
  dims[0] = od_case_int(c, 0, 400);
  dims[1] = od_case_size(c, 0, 3);
  od_case_input_within(c, od_shape_of(2, dims), -1, 1);
}

static od_status create_mfcc(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  mfcc_attrs attrs;
  OD_TRY(mfcc_read_attrs(node, &attrs));
  return od_kernel_from_state(&attrs, sizeof attrs, out_kernel);
}

static double log_energy(const mfcc_attrs *attrs, const float *powers, int64_t bins, double rate,
                         int64_t filter) {
  const double bin_hz = rate / 2 / (double)(bins - 1);
  if (attrs->highest_hz >= (double)bins * bin_hz) return 0;
  const double lowest = mel_of(attrs->lowest_hz);
  const double width = (mel_of(attrs->highest_hz) - lowest) / (double)(attrs->filter_count + 1);
  const double peak = lowest + (double)(filter + 1) * width;
  double energy = 0;
  for (int64_t bin = lround(attrs->lowest_hz / bin_hz) + 1; bin < bins; bin++) {
    const double weight = 1 - fabs(mel_of((double)bin * bin_hz) - peak) / width;
    if (weight > 0) energy += weight * sqrt((double)powers[bin]);
  }
  return log(energy < ENERGY_FLOOR ? ENERGY_FLOOR : energy);
}

static od_status compute_mfcc(void *kernel, od_compute *call) {
  const mfcc_attrs *attrs = kernel;
  const int64_t bins = call->inputs[0]->dims[2];
  const double rate = od_tensor_real(call->inputs[1], 0), filters = (double)attrs->filter_count;
  const float *powers = call->inputs[0]->data;
  float *out = call->outputs[0]->data;
  void *scratch;
  OD_TRY(od_compute_scratch(call, (uint64_t)attrs->filter_count * sizeof(double), &scratch));
  double *logs = scratch;
  for (int64_t first = 0; first < call->inputs[0]->count; first += bins) {
    for (int64_t i = 0; i < attrs->filter_count; i++) {
      logs[i] = log_energy(attrs, powers + first, bins, rate, i);
    }
    for (int64_t k = 0; k < attrs->coefficient_count; k++) {
      double sum = 0;
      for (int64_t i = 0; i < attrs->filter_count; i++) {
        sum += logs[i] * cos(AUDIO_PI * (double)(k * (2 * i + 1)) / (2 * filters));
      }
      *out++ = (float)(sqrt(2 / filters) * sum);
    }
  }
  return OD_OK;
}

static void make_mfcc_case(od_case *c) {
  const int64_t filters = od_case_int(c, 1, 24);
  od_case_attr(c, od_attr_int("filterbank_channel_count", filters));
  od_case_attr(c, od_attr_int("dct_coefficient_count", od_case_int(c, 1, filters)));
  od_case_attr(c, od_attr_float("lower_frequency_limit", (double)od_case_int(c, 0, 900)));
  od_case_attr(c, od_attr_float("upper_frequency_limit", (double)od_case_int(c, 1000, 5000)));
  int64_t dims[3];
  dims[0] = od_case_size(c, 0, 2);
  dims[1] = od_case_size(c, 0, 5);
  dims[2] = od_case_int(c, 2, 130);
  od_case_input_within(c, od_shape_of(3, dims), 0, 50);
  od_case_input_scalar(c, od_case_chance(c, 70) ? 16000 : 8000);
}

OD_REFERENCE("AudioSpectrogram", "", .compute = compute_spectrogram, .create = create_spectrogram,
             .destroy = free);
OD_CASES("AudioSpectrogram", make_spectrogram_case);
OD_REFERENCE("Mfcc", "", .compute = compute_mfcc, .create = create_mfcc, .destroy = free);
OD_CASES("Mfcc", make_mfcc_case);
