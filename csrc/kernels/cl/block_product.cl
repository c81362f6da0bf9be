// For block.cl: the product of pixels in local memory and the slice's panel of weights.

// A job is a quad of columns in a strip of ROWS rows, over a part of the steps. Each step takes a quad
// of the depth. The jobs of each part leave a plane of sums in local memory.
typedef struct {
  int rows, steps, part, planes;
  Divisor strips, quads;
} Product;

GIVEN int ROWS;

#define EXPANSION 0
#define PROJECTION 1
GIVEN float4 load_weights(PARAMS, int matrix, int at);

// An expansion may have a window, whose taps are further steps. Distances are in quads of the input.
typedef struct {
  Divisor width;
  int row_down, row_across, tap_down, tap_across;
  // These leading channels read only the middle tap.
  int pointwise_channels, middle_step;
} Filter;

GIVEN int CONVOLVES;
GIVEN Filter filter_of(PARAMS);

INLINE int window_start(PARAMS, int row) {
  const Cell cell = cell_of(row, own_hidden(ARGS).width);
  return cell.line * filter_of(ARGS).row_down + cell.column * filter_of(ARGS).row_across;
}

INLINE int offset_in_window(PARAMS, int step) {
  const Cell depth = cell_of(step, input_quads(ARGS));
  const Cell tap = cell_of(depth.line, filter_of(ARGS).width);
  return tap.line * filter_of(ARGS).tap_down + tap.column * filter_of(ARGS).tap_across + depth.column;
}

INLINE int plane_size(Product product) { return product.rows * pitch_of(product.quads); }

// A product of one row has many more planes.
INLINE float4 sum_of_planes(Product product, int strip_rows, local const float4* first) {
  return strip_rows == 1 ? long_total(first, product.planes, plane_size(product))
                         : total(first, product.planes, plane_size(product));
}

// Only the first `strip_rows` of each strip count, which is a constant.
INLINE void multiply(PARAMS, int matrix, Product product, int strip_rows,
                     local const float4* pixels, int pitch, local float4* planes) {
  const bool has_window = CONVOLVES && matrix == EXPANSION;
  const int strips = product.strips.value;
  const int width = 4 * product.quads.value;
  FOR_EACH_JOB(job, product.planes * strips * product.quads.value) {
    const Cell cell = cell_of(job, product.quads);
    const Cell line = cell_of(cell.line, product.strips);
    const int plane = line.line;
    const int strip = line.column;
    const int column = cell.column;
    int step = plane * product.part;
    int end = min(step + product.part, product.steps);
    if (has_window && hidden_channel(ARGS, column) < filter_of(ARGS).pointwise_channels) {
      step = max(step, filter_of(ARGS).middle_step);
      end = min(end, filter_of(ARGS).middle_step + input_quads(ARGS).value);
    }

    int row_starts[ROWS];
    float4 sums[ROWS];
    UNROLL for (int i = 0; i < ROWS; ++i) {
      const int row = min(strip + i * strips, product.rows - 1);
      row_starts[i] = has_window ? window_start(ARGS, row) : row * pitch;
      sums[i] = 0;
    }
    int at = (own_slice() * product.steps + step) * 4 * width + 4 * column;
    // The next step's weights are on their way while these are used.
    float4 next[4];
    UNROLL for (int k = 0; k < 4; ++k) next[k] = load_weights(ARGS, matrix, at + k * width);
    UNROLL_BY(1) for (; step < end; ++step) {
      float4 lines[4];
      at += 4 * width;
      UNROLL for (int k = 0; k < 4; ++k) {
        lines[k] = next[k];
        if (step + 1 < end) next[k] = load_weights(ARGS, matrix, at + k * width);
      }
      const int offset = has_window ? offset_in_window(ARGS, step) : step;
      UNROLL for (int i = 0; i < ROWS; ++i) {
        if (i >= strip_rows) continue;
        const float4 pixel = pixels[row_starts[i] + offset];
        sums[i] += pixel.s0 * lines[0];
        sums[i] += pixel.s1 * lines[1];
        sums[i] += pixel.s2 * lines[2];
        sums[i] += pixel.s3 * lines[3];
      }
    }
    UNROLL for (int i = 0; i < ROWS; ++i) {
      const int row = strip + i * strips;
      if (i < strip_rows && row < product.rows) {
        planes[plane * plane_size(product) + row * pitch_of(product.quads) + column] = sums[i];
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}
