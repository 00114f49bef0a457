// Functions in which an output element depends on a few pixels of one channel. Threads follow the
// output's order in memory, so a warp's loads are coalesced, and overlapping windows share the
// cache.
#include "plugins/cuda/kernels/images.cuh"

// Writes this thread's kWidth channels, which `Window::compute` gives for their site.
template <typename Window, int kWidth>
DEVICE void slide_by(const window_args &args) {
  const uint32_t position = thread_index() * kWidth;
  if (position >= args.target.count) return;
  const Site site = site_at(args.target, position);
  using T = typename Window::Element;
  auto results =
      Window::template compute<kWidth>(args, window_corner(args, site.pixel), site.channel);
  for (int i = 0; Window::kHasEpilogue && i < kWidth; i++)
    results.at[i] = finished<T>(args.epilogue, results.at[i], site.channel + i, position + i);
  store_pack(static_cast<T *>(args.target.data) + position, converted<T>(results));
}

template <typename Window>
DEVICE void slide(const window_args &args) {
  if (args.has_quads) {
    slide_by<Window, QUAD>(args);
  } else {
    slide_by<Window, 1>(args);
  }
}

template <typename T>
struct Depthwise {
  using Element = T;
  static constexpr bool kHasEpilogue = true;
  template <int kWidth>
  static DEVICE Pack<Wide<T>, kWidth> compute(const window_args &args, Pixel corner,
                                              uint32_t channel) {
    uint32_t source_channel = channel;
    split(source_channel, args.channel_group);
    const T *weights = static_cast<const T *>(args.filter) + channel;
    auto sums = repeat<kWidth>(Wide<T>{0});
    for (uint32_t row = 0, tap = 0; row < args.down.size.value; row++) {
      for (uint32_t column = 0; column < args.across.size.value; column++, tap++) {
        const Pixel pixel = window_tap(args, corner, row, column);
        // Padding is zeros, as in Conv2D, which matters under an infinite weight.
        const auto x = contains(args.source, pixel)
                           ? load_wide<kWidth>(element<T>(args.source, pixel, source_channel))
                           : repeat<kWidth>(Wide<T>{0});
        const auto weight = load_wide<kWidth>(weights + tap * args.target.channels.value);
        for (int i = 0; i < kWidth; i++)
          sums.at[i] = multiply_add(x.at[i], weight.at[i], sums.at[i]);
      }
    }
    return sums;
  }
};

// Calls `visit` for each pixel of the image under a pool's window, and returns how many there are.
template <typename Visit>
DEVICE int32_t for_each_pooled(const window_args &args, Pixel corner, Visit visit) {
  const int32_t top = larger(corner.y, 0), left = larger(corner.x, 0);
  const int32_t bottom =
      smaller<int32_t>(corner.y + args.down.size.value, args.source.height.value);
  const int32_t right =
      smaller<int32_t>(corner.x + args.across.size.value, args.source.width.value);
  for (int32_t y = top; y < bottom; y++) {
    for (int32_t x = left; x < right; x++) visit(Pixel{corner.image, y, x});
  }
  return (bottom - top) * (right - left);
}

DEVICE float lowest_finite(float) { return -0x1.fffffep127f; }
DEVICE float lowest_finite(float16) { return -0x1.ffcp15f; }
DEVICE float lowest_finite(bfloat16) { return -0x1.fep127f; }

template <typename T>
DEVICE T lowest_finite(T) {
  return Traits<T>::kLowest;
}

// NaN is ignored.
template <typename T>
struct Largest {
  using Element = T;
  static constexpr bool kHasEpilogue = false;
  template <int kWidth>
  static DEVICE Pack<Wide<T>, kWidth> compute(const window_args &args, Pixel corner,
                                              uint32_t channel) {
    const uint32_t run = args.channel_group.value;
    auto best = repeat<kWidth>(lowest_finite(T{}));
    for (uint32_t source_channel = channel * run; source_channel < (channel + 1) * run;
         source_channel++) {
      for_each_pooled(args, corner, [&](Pixel pixel) {
        const auto x = load_wide<kWidth>(element<T>(args.source, pixel, source_channel));
        for (int i = 0; i < kWidth; i++) best.at[i] = x.at[i] > best.at[i] ? x.at[i] : best.at[i];
      });
    }
    return best;
  }
};

template <typename T>
struct Average {
  using Element = T;
  static constexpr bool kHasEpilogue = false;
  template <int kWidth>
  static DEVICE Pack<Wide<T>, kWidth> compute(const window_args &args, Pixel corner,
                                              uint32_t channel) {
    auto sums = repeat<kWidth>(Wide<T>{0});
    const int32_t count = for_each_pooled(args, corner, [&](Pixel pixel) {
      const auto x = load_wide<kWidth>(element<T>(args.source, pixel, channel));
      for (int i = 0; i < kWidth; i++) sums.at[i] += x.at[i];
    });
    for (float &sum : sums.at) sum /= float(count);
    return sums;
  }
};

#define WINDOW(name, T, Window) \
  KERNEL(name, window_args) { slide<Window<T>>(args); }

FOR_FLOAT(WINDOW, DepthwiseConv2dNative, Depthwise)
FOR_NUMBERS(WINDOW, MaxPool, Largest)
FOR_FLOAT(WINDOW, AvgPool, Average)

// The samples below must round exactly as those of opdock/sdk/resize.h, which device code cannot
// call.
DEVICE int32_t clamp_pixel(float pixel, const divisor &size) {
  const int32_t last = size.value - 1;
  return pixel <= 0 ? 0 : (pixel >= float(last) ? last : int32_t(pixel));
}

template <typename T>
DEVICE T nearest(const resize_args &args, Site site) {
  const auto sample = [&](int32_t index, float scale, const divisor &size) {
    const float position = (float(index) + args.offset) * scale;
    return clamp_pixel(args.aligns_corners ? roundf(position) : floorf(position), size);
  };
  const Pixel pixel = {site.pixel.image, sample(site.pixel.y, args.row_scale, args.source.height),
                       sample(site.pixel.x, args.column_scale, args.source.width)};
  return *element<T>(args.source, pixel, site.channel);
}

template <typename T>
DEVICE float bilinear(const resize_args &args, Site site) {
  const images &source = args.source;
  const auto value = [&](int32_t y, int32_t x) {
    return float(*element<T>(source, {site.pixel.image, y, x}, site.channel));
  };
  // Blending a pixel with itself would turn an infinity into NaN.
  if (source.height.value == args.target.height.value &&
      source.width.value == args.target.width.value) {
    return value(site.pixel.y, site.pixel.x);
  }
  const auto blend = [&](int32_t index, float scale, const divisor &size, auto value_at) {
    const float position = (float(index) + args.offset) * scale - args.offset;
    const float lower = value_at(clamp_pixel(floorf(position), size));
    const float upper = value_at(clamp_pixel(ceilf(position), size));
    return lower + (upper - lower) * (position - floorf(position));
  };
  return blend(site.pixel.y, args.row_scale, source.height, [&](int32_t y) {
    return blend(site.pixel.x, args.column_scale, source.width,
                 [&](int32_t x) { return value(y, x); });
  });
}

#define RESIZE(name, T, sample)                                         \
  KERNEL(name, resize_args) {                                           \
    const uint32_t position = thread_index();                           \
    if (position >= args.target.count) return;                          \
    auto value = sample<T>(args, site_at(args.target, position));       \
    static_cast<decltype(value) *>(args.target.data)[position] = value; \
  }

FOR_NUMBERS(RESIZE, ResizeBilinear, bilinear)
FOR_NUMBERS(RESIZE, ResizeNearestNeighbor, nearest)
