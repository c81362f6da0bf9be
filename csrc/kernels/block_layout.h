#pragma once

#include "device/facts.h"
#include "lowering/block.h"

namespace clpace {

// As in block_patches.cl: the next odd number.
inline int64_t pitch_of(int64_t quads) { return quads / 2 * 2 + 1; }

// What the layout and the cost of a block depend on. Channels are counted in quads.
struct BlockSizes {
  explicit BlockSizes(const Chain& block);

  struct Image {
    int64_t height = 1;
    int64_t width = 1;

    int64_t area() const { return height * width; }
  };

  // The stages that it has. A mixture is a window or a scaling.
  bool gathers, expands, mixes, averages, projects;
  // Whether the expansion has a window, and whether the shortcut needs the input to the end.
  bool convolves = false;
  bool adds_input;

  int64_t images;
  Image input, hidden, tiled;
  // Of the expansion, and of the window stage. A single tap where there is none.
  op::Window filter, window;
  int64_t input_quads, hidden_quads, output_quads = 0;
  // The planes or rows that are added up for each quad of the input.
  int64_t addends;

  // The elementwise work on each hidden and each mixed quad, in additions.
  double expansion_work = 0;
  double mixture_work = 0;
};

// Where and how one group does its work.
struct BlockLayout {
  // An item takes `strip_rows` rows of a product at once.
  BlockLayout(const BlockSizes& sizes, const Cut& cut, int group, int strip_rows,
              const DeviceFacts& device);

  // See block_product.cl.
  struct Product {
    int64_t rows = 0, steps = 0, part = 0, planes = 0, strips = 0, quads = 0;
    int strip_rows = 1;

    int64_t jobs() const { return planes * strips * quads; }
    int64_t plane_size() const { return rows * pitch_of(quads); }
  };

  int group;
  int64_t slices, slice_quads, input_quads;
  BlockSizes::Image tile, hidden, input;
  // How many there are along each axis.
  BlockSizes::Image tiles;
  int64_t gathering_planes = 0;
  Product expansion, projection;

  // In quads of local memory: all that the stages can have, and what block_patches.cl calls Starts.
  int64_t space;
  int64_t input_start = 0, hidden_start = 0, mixed_start = 0, mean_start = 0, projected_start = 0,
          sums_start = 0;
  bool fits = false;
};

}  // namespace clpace
