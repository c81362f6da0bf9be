// Several layers in one launch: see lowering/block.h. A group takes a tile of one image's pixels and
// a slice of the hidden channels through all stages, which hand their results on in local memory.

#include "output.cl"
#include "block_patches.cl"

// In quads.
GIVEN int SPACE;

// block_pixels.cl or block_gather.cl. Each defines
//   void read_input(PARAMS, local float4* space)
GIVEN file source;

// Each further stage has a file if the block has that stage. It defines the function called below.
GIVEN int EXPANDS;
GIVEN int MIXES;
GIVEN int AVERAGES;
GIVEN int PROJECTS;
GIVEN file products;   // block_product.cl
GIVEN file expansion;  // block_expand.cl
GIVEN file mixture;    // block_window.cl or block_scale.cl, which define mixed_at
GIVEN file mean;       // block_mean.cl
GIVEN file projection; // block_project.cl

#if MIXES
INLINE void mix_pixels(PARAMS, local float4* space) {
  const Patch tile = own_tile(ARGS);
  const Divisor quads = slice_quads(ARGS);
  FOR_EACH_JOB(job, area_of(tile) * quads.value) {
    const Cell cell = cell_of(job, quads);
    const Cell position = position_in(tile, cell.line);
    float4 value = 0;
    if (is_in_image(tile, position) & (hidden_channel(ARGS, cell.column) < hidden_channels(ARGS))) {
      value = mixed_at(ARGS, space, position, row_at(tile, position), cell.column);
    }
    space[starts(ARGS).mixed + cell.line * pitch_of(quads) + cell.column] = value;
  }
}
#endif

KERNEL {
  local float4 space[SPACE];
#ifdef PADDING_AT
  if (get_local_id(0) == 0) space[PADDING_AT] = pad_value(ARGS);
#endif
  read_input(ARGS, space);
#if EXPANDS
  barrier(CLK_LOCAL_MEM_FENCE);
  expand(ARGS, space);
#endif
#if MIXES
  barrier(CLK_LOCAL_MEM_FENCE);
  mix_pixels(ARGS, space);
#endif
#if AVERAGES
  barrier(CLK_LOCAL_MEM_FENCE);
  average(ARGS, space);
#endif
#if PROJECTS
  barrier(CLK_LOCAL_MEM_FENCE);
  project(ARGS, space);
#endif
}
