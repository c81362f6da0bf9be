// For block.cl: which pixels and channels a group works on.

// The items of a group share out a stage's jobs.
#define FOR_EACH_JOB(job, count) UNROLL_BY(1) for (int job = get_local_id(0); job < (count); job += GROUP)

// A number as a position in lines of some length.
typedef struct {
  int line, column;
} Cell;

INLINE Cell cell_of(int index, Divisor length) {
  const int line = divide(index, length);
  return (Cell){line, index - line * length.value};
}

INLINE int own_slice(void) { return get_group_id(1); }
INLINE int own_image(void) { return get_group_id(2); }

GIVEN int hidden_channels(PARAMS);
GIVEN Divisor slice_quads(PARAMS);

INLINE int hidden_channel(PARAMS, int column) {
  return 4 * (own_slice() * slice_quads(ARGS).value + column);
}

// In local memory a pixel takes an odd number of quads, so that neighbours lie in different banks.
INLINE int pitch_of(Divisor quads) { return quads.value | 1; }

// The sum of `count` quads that are `stride` apart.
INLINE float4 total(local const float4* first, int count, int stride) {
  float4 sum = *first;
  UNROLL_BY(2) for (int i = 1; i < count; ++i) sum += first[i * stride];
  return sum;
}

// The same for a long list, whose loads need not wait for each other.
INLINE float4 long_total(local const float4* first, int count, int stride) {
  enum { AT_ONCE = 8 };
  const int rest = (uint)(count - 1) % AT_ONCE + 1;
  float4 sum = total(first, rest, stride);
  UNROLL_BY(1) for (int next = rest; next < count; next += AT_ONCE) {
    UNROLL for (int i = 0; i < AT_ONCE; ++i) sum += first[(next + i) * stride];
  }
  return sum;
}

// A rectangle of pixels, which may reach out of its image. They are numbered line by line.
typedef struct {
  int top, left, height;
  Divisor width;
  int image_height, image_width;
} Patch;

INLINE int area_of(Patch patch) { return patch.height * patch.width.value; }

INLINE Cell position_in(Patch patch, int pixel) {
  const Cell cell = cell_of(pixel, patch.width);
  return (Cell){patch.top + cell.line, patch.left + cell.column};
}

INLINE int pixel_at(Patch patch, Cell position) {
  return (position.line - patch.top) * patch.width.value + position.column - patch.left;
}

INLINE bool is_in_image(Patch patch, Cell position) {
  return is_within(position.line, patch.image_height) & is_within(position.column, patch.image_width);
}

// Of the tensor in memory.
INLINE int row_at(Patch patch, Cell position) {
  return (own_image() * patch.image_height + position.line) * patch.image_width + position.column;
}

// How a window slides along one axis.
typedef struct {
  int step, dilation, padding;
} Slide;

INLINE int tap_position(Slide slide, int position, int tap) {
  return position * slide.step - slide.padding + tap * slide.dilation;
}

// The group's pixels of the output, and the hidden pixels that they need.
GIVEN Patch tile_at(PARAMS, int top, int left);
GIVEN Patch hidden_at(PARAMS, int top, int left);
GIVEN Divisor tiles_across(PARAMS);
GIVEN int HIDDEN_IS_TILE;
GIVEN Slide window_down(PARAMS);
GIVEN Slide window_across(PARAMS);

INLINE Patch own_tile(PARAMS) {
  const Cell cell = cell_of(get_group_id(0), tiles_across(ARGS));
  const Patch size = tile_at(ARGS, 0, 0);
  return tile_at(ARGS, cell.line * size.height, cell.column * size.width.value);
}

// It is moved into the image, so that no padding is computed.
INLINE Patch own_hidden(PARAMS) {
  const Patch tile = own_tile(ARGS);
  if (HIDDEN_IS_TILE) return tile;
  const Patch size = hidden_at(ARGS, 0, 0);
  const int top = tap_position(window_down(ARGS), tile.top, 0);
  const int left = tap_position(window_across(ARGS), tile.left, 0);
  return hidden_at(ARGS, clamp(top, 0, size.image_height - size.height),
                   clamp(left, 0, size.image_width - size.width.value));
}

// Where arrays start in local memory: the input, the hidden pixels, those after the window or the
// scaling, their mean, what is projected, and the projection's sums. Some are the same.
typedef struct {
  int input, hidden, mixed, mean, projected, sums;
} Starts;

GIVEN Starts starts(PARAMS);
GIVEN Divisor input_quads(PARAMS);
