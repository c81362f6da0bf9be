// The window of a convolution. A 3-D one reads several images, which are slices of one volume.

#include "window.cl"

GIVEN int IN_VOLUMES;
GIVEN int WINDOW_DEPTH;
GIVEN Slide slide_deep(PARAMS);
GIVEN Divisor output_depth(PARAMS);
// A transposed convolution sets its input slices this far apart, with padding between them.
GIVEN Divisor spacing_deep(PARAMS);

// The input position that lies there, or -1.
INLINE int unspaced(int position, Divisor spacing) {
  const int index = divide(position, spacing);
  return position >= 0 && index * spacing.value == position ? index : -1;
}

// What an output image reads: the first image of its volume, and where its window starts in that.
typedef struct {
  int first_image, front;
} Slices;

INLINE Slices slices_for(PARAMS, int image) {
  if (!IN_VOLUMES) return (Slices){image, 0};
  const int volume = divide(image, output_depth(ARGS));
  const int z = image - volume * output_depth(ARGS).value;
  return (Slices){volume * slide_deep(ARGS).input_size, tap_position(slide_deep(ARGS), z, 0)};
}

// The slice that a window reads at its depth `kz`, or -1 in the padding.
INLINE int slice_at(PARAMS, int front, int kz) {
  if (!IN_VOLUMES) return 0;
  const int z = unspaced(front + kz * slide_deep(ARGS).dilation, spacing_deep(ARGS));
  return z < slide_deep(ARGS).input_size ? z : -1;
}
