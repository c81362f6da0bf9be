// A depthwise convolution with a large window. A group makes SIDE by SIDE pixels of QUADS quads. It
// first fetches the patch of the input that those read, and the weights, so it waits for memory once.

#include "output.cl"
#include "window.cl"

GIVEN int SIDE;
GIVEN int QUADS;
GIVEN int COLUMNS;
GIVEN int STEP;
GIVEN Divisor tiles_down(PARAMS);
GIVEN Divisor tiles_across(PARAMS);
GIVEN float4 load_input(PARAMS, int at, int channel);
GIVEN float4 load_filter(PARAMS, int row, int channel);

#define PATCH_HEIGHT ((SIDE - 1) * STEP + WINDOW_HEIGHT)
#define PATCH_WIDTH ((SIDE - 1) * STEP + WINDOW_WIDTH)
#define TAPS (WINDOW_HEIGHT * WINDOW_WIDTH)
// The items that share a quad, and how many pixels and taps each of them fetches.
#define CREW (GROUP / QUADS)
#define PIXEL_TURNS ((PATCH_HEIGHT * PATCH_WIDTH + CREW - 1) / CREW)
#define TAP_TURNS ((TAPS + CREW - 1) / CREW)

KERNEL {
  local float4 patch[PIXEL_TURNS * CREW][QUADS];
  local float4 filter[TAP_TURNS * CREW][QUADS];

  const int own_quad = get_local_id(0) % QUADS;
  const int member = get_local_id(0) / QUADS;
  const int channel = 4 * (get_group_id(1) * QUADS + own_quad);
  const int near_channel = min(channel, (channel_count(ARGS) - 1) & ~3);
  const Pixel tile = nth_pixel(get_group_id(0), tiles_down(ARGS), tiles_across(ARGS));
  const Slide down = slide_down(ARGS);
  const Slide across = slide_across(ARGS);
  const int top = tap_position(down, tile.y * SIDE, 0);
  const int left = tap_position(across, tile.x * SIDE, 0);

  // No load depends on a condition, so that all are under way together.
  UNROLL for (int turn = 0; turn < PIXEL_TURNS; ++turn) {
    const int pixel = turn * CREW + member;
    const int y = clamp(top + pixel / PATCH_WIDTH, 0, down.input_size - 1);
    const int x = clamp(left + pixel % PATCH_WIDTH, 0, across.input_size - 1);
    patch[pixel][own_quad] = load_input(ARGS, input_offset(ARGS, tile.image, y, x), near_channel);
  }
  UNROLL for (int turn = 0; turn < TAP_TURNS; ++turn) {
    const int tap = turn * CREW + member;
    filter[tap][own_quad] = load_filter(ARGS, min(tap, TAPS - 1), near_channel);
  }
  UNROLL for (int turn = 0; turn < PIXEL_TURNS; ++turn) {
    const int pixel = turn * CREW + member;
    if (!is_in_image(ARGS, top + pixel / PATCH_WIDTH, left + pixel % PATCH_WIDTH)) {
      patch[pixel][own_quad] = pad_value(ARGS);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const int line = member / (SIDE / COLUMNS);
  const int column = member % (SIDE / COLUMNS) * COLUMNS;
  float4 sums[COLUMNS];
  UNROLL for (int i = 0; i < COLUMNS; ++i) sums[i] = 0;
  UNROLL_BY(1) for (int ky = 0; ky < WINDOW_HEIGHT; ++ky) {
    const int first = (line * STEP + ky) * PATCH_WIDTH + column * STEP;
    UNROLL for (int kx = 0; kx < WINDOW_WIDTH; ++kx) {
      const float4 weight = filter[ky * WINDOW_WIDTH + kx][own_quad];
      UNROLL for (int i = 0; i < COLUMNS; ++i) sums[i] += patch[first + i * STEP + kx][own_quad] * weight;
    }
  }

  const int y = tile.y * SIDE + line;
  if (y >= output_height(ARGS).value || channel != near_channel) return;
  UNROLL for (int i = 0; i < COLUMNS; ++i) {
    const int x = tile.x * SIDE + column + i;
    if (x < output_width(ARGS).value) finish(ARGS, sums[i], output_row(ARGS, tile.image, y, x), channel);
  }
}
