// Positions in a batch of images, in either data format.
#ifndef PLUGINS_CUDA_KERNELS_IMAGES_CUH_
#define PLUGINS_CUDA_KERNELS_IMAGES_CUH_

#include "plugins/cuda/kernels/common.cuh"

// It may lie outside its image.
struct Pixel {
  uint32_t image;
  int32_t y;
  int32_t x;
};

// The pixels are numbered in row-major order, image after image.
DEVICE Pixel pixel_at(const images &batch, uint32_t index) {
  const int32_t x = split(index, batch.width);
  const int32_t y = split(index, batch.height);
  return {index, y, x};
}

struct Site {
  Pixel pixel;
  uint32_t channel;
};

// What the element at `position` in memory is.
DEVICE Site site_at(const images &batch, uint32_t position) {
  if (batch.channels_first) {
    Pixel pixel = pixel_at(batch, position);
    const uint32_t channel = split(pixel.image, batch.channels);
    return {pixel, channel};
  }
  const uint32_t channel = split(position, batch.channels);
  return {pixel_at(batch, position), channel};
}

DEVICE bool contains(const images &batch, Pixel pixel) {
  return uint32_t(pixel.y) < batch.height.value && uint32_t(pixel.x) < batch.width.value;
}

template <typename T>
DEVICE T *element(const images &batch, Pixel pixel, uint32_t channel) {
  const uint32_t channels = batch.channels.value;
  const uint32_t plane = batch.channels_first ? pixel.image * channels + channel : pixel.image;
  const uint32_t place = (plane * batch.height.value + pixel.y) * batch.width.value + pixel.x;
  return static_cast<T *>(batch.data) + (batch.channels_first ? place : place * channels + channel);
}

// The first input pixel under the window of an output pixel.
DEVICE Pixel window_corner(const window_args &args, Pixel output) {
  return {output.image, int32_t(output.y * args.down.stride.value) - args.down.pad_before,
          int32_t(output.x * args.across.stride.value) - args.across.pad_before};
}

// The input pixel under a tap of the window.
DEVICE Pixel window_tap(const window_args &args, Pixel corner, int32_t row, int32_t column) {
  return {corner.image, corner.y + row * args.down.dilation,
          corner.x + column * args.across.dilation};
}

#endif  // PLUGINS_CUDA_KERNELS_IMAGES_CUH_
