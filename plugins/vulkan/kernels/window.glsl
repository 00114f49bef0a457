// A window that slides from source images to target images. Mirrors ops/window.h.

// Pairs are a height and a width.
struct Window {
  uvec2 source_size;
  uvec2 target_size;
  uvec2 size;
  uvec2 stride;
  uvec2 dilation;
  uvec2 padding;
  uint source_channels;
  uint target_channels;
};

// A pixel is numbered through all the images. These give it as (row, column, image),
uvec3 split_pixel(uint pixel, uvec2 size) {
  const uint row = pixel / size.y;
  return uvec3(row % size.x, pixel % size.y, row / size.x);
}

// the index of one of its channels,
uint element_index(uvec3 pixel, uint channel, uvec2 size, uint channels) {
  if (has(CHANNELS_FIRST)) {
    return ((pixel.z * channels + channel) * size.x + pixel.x) * size.y + pixel.y;
  }
  return ((pixel.z * size.x + pixel.x) * size.y + pixel.y) * channels + channel;
}

// and the (pixel, channel) at an index.
uvec2 element_place(uint index, uvec2 size, uint channels) {
  if (!has(CHANNELS_FIRST)) return uvec2(index / channels, index % channels);
  const uint area = size.x * size.y, plane = index / area;
  return uvec2(plane / channels * area + index % area, plane % channels);
}
