// A window that slides over an image. Its positions are called taps, and are numbered line by line.

#include "image.cl"

GIVEN int WINDOW_HEIGHT;
GIVEN int WINDOW_WIDTH;

typedef struct {
  int input_size, step, dilation, padding;
} Slide;

GIVEN Slide slide_down(PARAMS);
GIVEN Slide slide_across(PARAMS);
// What lies outside the image.
GIVEN float pad_value(PARAMS);

// Along one axis, the input position that a tap reads for an output position.
INLINE int tap_position(Slide slide, int position, int tap) {
  return position * slide.step - slide.padding + tap * slide.dilation;
}

INLINE bool is_in_image(PARAMS, int y, int x) {
  return is_within(y, slide_down(ARGS).input_size) & is_within(x, slide_across(ARGS).input_size);
}
