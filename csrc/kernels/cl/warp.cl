// Interpolates an image or a volume at the points of a grid, from TAPS pixels along each axis.

#include "output.cl"
#include "quads.cl"

GIVEN int TAPS;
GIVEN int IS_VOLUME;

typedef struct {
  int size, stride;
} Axis;

// With neither, the edge goes on outside the image.
GIVEN int has_zeros_outside(PARAMS);
GIVEN int is_mirrored(PARAMS);
GIVEN int aligns_corners(PARAMS);
GIVEN Axis x_axis(PARAMS);
GIVEN Axis y_axis(PARAMS);
GIVEN Axis z_axis(PARAMS);
GIVEN int image_offset(PARAMS, int row);
GIVEN float4 load_pixel(PARAMS, int at, int channel);
GIVEN float4 load_point(PARAMS, int row, int channel);

// The pixels that a point takes along one axis. One that lies among the zeros is negative.
typedef struct {
  int4 pixels;
  float4 weights;
} Taps;

// Keys' cubic with a = -0.75.
INLINE float4 cubic_weights(float fraction) {
  const float4 d = (float4)(1 + fraction, fraction, 1 - fraction, 2 - fraction);
  const float4 inner = (1.25f * d - 2.25f) * d * d + 1;
  const float4 outer = ((3.75f - 0.75f * d) * d - 6) * d + 3;
  return (float4)(outer.s0, inner.s12, outer.s3);
}

INLINE int4 folded_inside(PARAMS, int4 pixels, int size) {
  if (has_zeros_outside(ARGS)) return select(pixels, (int4)(-1), pixels >= size);
  if (!is_mirrored(ARGS) || size == 1) return clamp(pixels, (int4)0, (int4)(size - 1));
  const int repeats_edge = !aligns_corners(ARGS);
  const uint period = 2u * (size - 1 + repeats_edge);
  const uint4 phase = as_uint4(max(pixels, -repeats_edge - pixels)) % period;
  return as_int4(min(phase, period - repeats_edge - phase));
}

INLINE Taps taps_at(PARAMS, float point, int size) {
  // A fused multiply-add would tip a point between two pixels to the other one.
#pragma OPENCL FP_CONTRACT OFF
  const float exact =
      aligns_corners(ARGS) ? (point + 1) * 0.5f * (size - 1) : ((point + 1) * size - 1) * 0.5f;
  const float place = fmin(fmax(exact, -0x1p30f), 0x1p30f);
  const float whole = TAPS == 1 ? rint(place) : floor(place);
  const float fraction = place - whole;
  const int4 pixels = (int)whole - (TAPS == 4) + (int4)(0, 1, 2, 3);
  const float4 linear = (float4)(TAPS == 1 ? 1 : 1 - fraction, fraction, 0, 0);
  return (Taps){folded_inside(ARGS, pixels, size), TAPS == 4 ? cubic_weights(fraction) : linear};
}

// Brings the next tap into the first lane, since lanes cannot be indexed.
INLINE Taps rotated(Taps taps) { return (Taps){taps.pixels.s1230, taps.weights.s1230}; }

INLINE float4 along_x(PARAMS, int at, int channel, Taps x) {
  float4 sum = 0;
  UNROLL for (int i = 0; i < TAPS; ++i, x = rotated(x)) {
    if (x.pixels.s0 < 0) continue;
    sum += x.weights.s0 * load_pixel(ARGS, at + x.pixels.s0 * x_axis(ARGS).stride, channel);
  }
  return sum;
}

INLINE float4 along_y(PARAMS, int at, int channel, Taps x, Taps y) {
  float4 sum = 0;
  for (int i = 0; i < TAPS; ++i, y = rotated(y)) {
    if (y.pixels.s0 < 0) continue;
    sum += y.weights.s0 * along_x(ARGS, at + y.pixels.s0 * y_axis(ARGS).stride, channel, x);
  }
  return sum;
}

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));
  const float4 point = load_point(ARGS, place.row, 0);
  const int at = image_offset(ARGS, place.row);
  const Taps x = taps_at(ARGS, point.x, x_axis(ARGS).size);
  const Taps y = taps_at(ARGS, point.y, y_axis(ARGS).size);
#if IS_VOLUME
  Taps z = taps_at(ARGS, point.z, z_axis(ARGS).size);
  float4 sum = 0;
  for (int i = 0; i < TAPS; ++i, z = rotated(z)) {
    if (z.pixels.s0 < 0) continue;
    sum += z.weights.s0 * along_y(ARGS, at + z.pixels.s0 * z_axis(ARGS).stride, place.channel, x, y);
  }
#else
  const float4 sum = along_y(ARGS, at, place.channel, x, y);
#endif
  finish(ARGS, sum, place.row, place.channel);
}
