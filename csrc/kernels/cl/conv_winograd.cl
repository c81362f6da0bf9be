// Winograd's F(2x2, 3x3) in one launch: 16 products in place of 36 for each block of 2x2 pixels.
// A row of the tiling is one such block, and each of the 16 planes takes one of the products.

#include "product.cl"
#include "interleaved_tile.cl"

// A stage is this many quads deep.
GIVEN int STAGE;
GIVEN int block_count(PARAMS);
GIVEN Divisor blocks_down(PARAMS);
GIVEN Divisor blocks_across(PARAMS);
// Packed as [panels, 16 products, depth, GROUP_COLUMNS / 4] quads.
GIVEN type Weights;
GIVEN Weights weights_at(PARAMS, int index);
GIVEN float4 load_weights(PARAMS, Weights from, int further);

#define PITCH (STAGE + 1)
#define STAGED_QUADS (16 * GROUP_ROWS * PITCH)
#define PRODUCT_QUADS (OWN_QUADS * PLANE)

// The block's top left pixel.
INLINE Pixel corner_of(PARAMS, int block) {
  const Pixel position = nth_pixel(block, blocks_down(ARGS), blocks_across(ARGS));
  return (Pixel){position.image, 2 * position.y, 2 * position.x};
}

// An item stages one line of one block's transform, for one quad. Lines from 4 on are spare.
INLINE int staged_line(void) { return (int)get_local_id(0) / (STAGE * GROUP_ROWS); }
INLINE int staged_block(void) { return (int)get_local_id(0) / STAGE % GROUP_ROWS; }
INLINE int staged_quad(void) { return (int)get_local_id(0) % STAGE; }

// That line comes from two of the block's four lines of input: 0 - 2, 1 + 2, 2 - 1 or 1 - 3.
INLINE void find_inputs(PARAMS, int at[8]) {
  const Pixel corner = corner_of(ARGS, min(first_row() + staged_block(), block_count(ARGS) - 1));
  const int top = corner.y - slide_down(ARGS).padding;
  const int left = corner.x - slide_across(ARGS).padding;
  const int first = staged_line() == 3 ? 1 : staged_line();
  const int second = staged_line() < 2 ? 2 : staged_line() == 2 ? 1 : 3;
  const int image = image_offset(ARGS, corner.image);
  UNROLL for (int i = 0; i < 8; ++i) {
    at[i] = pixel_offset(ARGS, image, top + (i < 4 ? first : second), left + i % 4);
  }
}

INLINE void load_stage(PARAMS, const int at[8], int first, float4 inputs[8]) {
  const int channel = 4 * (first + staged_quad());
  UNROLL for (int i = 0; i < 8; ++i) {
    inputs[i] = staged_line() < 4 && channel < depth(ARGS) ? load_tap(ARGS, at[i], channel) : 0;
  }
}

INLINE void share_stage(const float4 inputs[8], local float4* staged) {
  if (staged_line() >= 4) return;
  float4 d[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    d[i] = inputs[i] + (staged_line() == 1 ? 1.0f : -1.0f) * inputs[4 + i];
  }
  local float4* out = staged + (4 * staged_line() * GROUP_ROWS + staged_block()) * PITCH + staged_quad();
  out[0] = d[0] - d[2];
  out[GROUP_ROWS * PITCH] = d[1] + d[2];
  out[2 * GROUP_ROWS * PITCH] = d[2] - d[1];
  out[3 * GROUP_ROWS * PITCH] = d[1] - d[3];
}

INLINE void multiply_stage(PARAMS, float4 sums[OWN_QUADS], int first, local const float4* staged) {
  const int panel = (own_panel() * 16 + own_plane()) * (depth(ARGS) / 4) * GROUP_COLUMNS;
  UNROLL for (int slice = 0; slice < STAGE; ++slice) {
    UNROLL for (int q = 0; q < TILE_QUADS; ++q) {
      const Weights at =
          weights_at(ARGS, panel + first * GROUP_COLUMNS + column_in_group(own_item(), q) / 4);
      float4 w[4];
      UNROLL for (int lane = 0; lane < 4; ++lane) {
        w[lane] = load_weights(ARGS, at, (4 * slice + lane) * (GROUP_COLUMNS / 4));
      }
      UNROLL for (int j = q; j < OWN_QUADS; j += TILE_QUADS) {
        const int row = own_plane() * GROUP_ROWS + row_in_group(own_item(), j);
        sums[j] = multiply_add(sums[j], staged[row * PITCH + slice], w[0], w[1], w[2], w[3]);
      }
    }
  }
}

// Along each axis, the first pixel is products 0 + 1 + 2 and the second is 1 - 2 - 3.
INLINE void finish_pixel(PARAMS, local const float4* products, uint slot, int dy, int dx) {
  float4 lines[3];
  UNROLL for (int i = 0; i < 3; ++i) {
    local const float4* m = products + (4 * (dy + i) + dx) * PRODUCT_QUADS + slot;
    lines[i] = m[0] + (dx ? -1.0f : 1.0f) * (m[PRODUCT_QUADS] + m[2 * PRODUCT_QUADS]);
  }
  const int block = first_row() + row_in_group(slot % PLANE, slot / PLANE);
  const int column = first_column() + column_in_group(slot % PLANE, slot / PLANE);
  const Pixel corner = corner_of(ARGS, block);
  const int y = corner.y + dy, x = corner.x + dx;
  if (block < block_count(ARGS) && column < channel_count(ARGS) && y < output_height(ARGS).value &&
      x < output_width(ARGS).value) {
    const int row = own_batch() * row_count(ARGS) + output_row(ARGS, corner.image, y, x);
    finish(ARGS, lines[0] + (dy ? -1.0f : 1.0f) * (lines[1] + lines[2]), row, column);
  }
}

KERNEL {
  local float4 staged[STAGED_QUADS > 16 * PRODUCT_QUADS ? STAGED_QUADS : 16 * PRODUCT_QUADS];
  prefetch_upcoming(ARGS);
  int at[8];
  find_inputs(ARGS, at);
  float4 sums[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) sums[j] = 0;

  float4 inputs[8];
  load_stage(ARGS, at, 0, inputs);
  UNROLL_BY(1) for (int first = 0; first < depth(ARGS) / 4; first += STAGE) {
    share_stage(inputs, staged);
    barrier(CLK_LOCAL_MEM_FENCE);
    load_stage(ARGS, at, first + STAGE, inputs);
    multiply_stage(ARGS, sums, first, staged);
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  UNROLL for (int j = 0; j < OWN_QUADS; ++j) {
    staged[own_plane() * PRODUCT_QUADS + j * PLANE + own_item()] = sums[j];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint turn = get_local_id(0); turn < 4 * PRODUCT_QUADS; turn += GROUP) {
    finish_pixel(ARGS, staged, turn % PRODUCT_QUADS, turn / PRODUCT_QUADS / 2, turn / PRODUCT_QUADS % 2);
  }
}
