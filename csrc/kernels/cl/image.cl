// For kernels whose input and output are [images, height, width, channels]. A row of the output is
// one pixel.

typedef struct {
  int image, y, x;
} Pixel;

GIVEN Pixel input_strides(PARAMS);
GIVEN Divisor output_height(PARAMS);
GIVEN Divisor output_width(PARAMS);

// Pixel number `index` of images of this size.
INLINE Pixel nth_pixel(int index, Divisor height, Divisor width) {
  const int line = divide(index, width);
  const int image = divide(line, height);
  return (Pixel){image, line - image * height.value, index - line * width.value};
}

INLINE Pixel output_pixel(PARAMS, int row) {
  return nth_pixel(row, output_height(ARGS), output_width(ARGS));
}

INLINE int output_row(PARAMS, int image, int y, int x) {
  return (image * output_height(ARGS).value + y) * output_width(ARGS).value + x;
}

INLINE int input_offset(PARAMS, int image, int y, int x) {
  const Pixel strides = input_strides(ARGS);
  return image * strides.image + y * strides.y + x * strides.x;
}
