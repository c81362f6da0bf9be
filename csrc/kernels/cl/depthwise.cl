// Each item computes a strip of COLUMNS neighbouring pixels, whose windows share most of their loads.
// The rows that quads.cl counts are strips.

#include "output.cl"
#include "quads.cl"
#include "volume.cl"

GIVEN int COLUMNS;
GIVEN int UNROLLS_LINE;
GIVEN int LINES_AT_ONCE;
GIVEN Divisor strips_per_line(PARAMS);
// Each is float4 or half4.
GIVEN type Quad;
GIVEN type Sums;
GIVEN Sums factors_of(Quad pixels);
GIVEN Quad load_input(PARAMS, int at, int channel);
GIVEN Sums load_filter(PARAMS, int row, int channel);

#include "rounding.cl"

#if UNROLLS_LINE
#define UNROLL_LINE UNROLL
#else
#define UNROLL_LINE
#endif

// Adds one slice of the window to the sums of the strip that starts at `first`.
INLINE void add_slice(PARAMS, Sums sums[COLUMNS], Pixel first, int channel, int kz, bool is_there,
                      uint* largest) {
  const Slide down = slide_down(ARGS);
  const Slide across = slide_across(ARGS);
  const int left = tap_position(across, first.x, 0);
  UNROLL_BY(LINES_AT_ONCE) for (int ky = 0; ky < WINDOW_HEIGHT; ++ky) {
    const int y = tap_position(down, first.y, ky);
    const int near_y = clamp(y, 0, down.input_size - 1);
    UNROLL_LINE for (int kx = 0; kx < WINDOW_WIDTH; ++kx) {
      const Sums weight = load_filter(ARGS, (kz * WINDOW_HEIGHT + ky) * WINDOW_WIDTH + kx, channel);
      UNROLL for (int i = 0; i < COLUMNS; ++i) {
        const int x = left + (i * across.step + kx * across.dilation);
        // Loading regardless lets the compiler merge the loads that windows share.
        const int at = input_offset(ARGS, first.image, near_y, clamp(x, 0, across.input_size - 1));
        const Quad value = load_input(ARGS, at, channel);
        note_size(value, largest);
        const bool is_inside = is_there & is_in_image(ARGS, y, x);
        sums[i] += (is_inside ? factors_of(value) : (Sums)pad_value(ARGS)) * weight;
      }
    }
  }
}

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));
  const Pixel strip = nth_pixel(place.row, output_height(ARGS), strips_per_line(ARGS));
  const int first_x = strip.x * COLUMNS;
  const Slices slices = slices_for(ARGS, strip.image);

  uint largest = 0;
  Sums sums[COLUMNS];
  UNROLL for (int i = 0; i < COLUMNS; ++i) sums[i] = 0;
  for (int kz = 0; kz < WINDOW_DEPTH; ++kz) {
    const int z = slice_at(ARGS, slices.front, kz);
    const Pixel first = {slices.first_image + max(z, 0), strip.y, first_x};
    add_slice(ARGS, sums, first, place.channel, kz, z >= 0, &largest);
  }
  watch_pixels(ARGS, largest);

  const int first_row = output_row(ARGS, strip.image, strip.y, first_x);
  UNROLL for (int i = 0; i < COLUMNS; ++i) {
    if (first_x + i < output_width(ARGS).value) {
      finish(ARGS, convert_float4(sums[i]), first_row + i, place.channel);
    }
  }
}
