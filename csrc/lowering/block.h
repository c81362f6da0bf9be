#pragma once

#include "lowering/task.h"

namespace clpace {

// A block is a chain of tasks that run as one launch, each the prologue of the next. A work group
// takes a tile of the pixels and a slice of the hidden channels through all of them.
//
//   [input] [expand] [window] [mean] [project]     an inverted residual, or the squeeze of a gate
//   gather expand [scale [project]]                a classifier, or the rest of the gated block
//
// A projection needs every slice and a mean every tile, but groups cannot wait for each other. So
// each stores its share as a plane, and the next launch adds the planes up as it reads them.
struct Chain {
  static Chain of(const Task& task);

  // Elementwise work.
  const Task* input = nullptr;
  // The sum or the mean of each image's rows, from [images, rows, channels].
  const Task* gather = nullptr;
  // A convolution with any window, or after a gather a matrix product. It makes the hidden pixels.
  const Task* expand = nullptr;
  // A depthwise convolution or a max pooling.
  const Task* window = nullptr;
  // Elementwise work, whose "result" is the one hidden pixel.
  const Task* scale = nullptr;
  // Over the pixels.
  const Task* mean = nullptr;
  // A pointwise convolution, or after a mean a matrix product.
  const Task* project = nullptr;

  // The earliest stage but for `input`, and the latest, which stands for the whole block.
  const Task* first = nullptr;
  const Task* last = nullptr;

  // [images, height, width, hidden channels]: the pixels that the tiles share out.
  Shape tiled_shape() const;
  // The most planes of any tensor that it reads.
  int input_addends() const;
};

// Gives the two blocks round a mean the planes that the first one's cut makes.
void connect_by_planes(Task& averaging, Task& gathering);

// Whether it only adds to the result, so that one plane can have it all.
bool only_adds(const Epilogue& epilogue);

// What stores the result as it is.
Epilogue empty_epilogue();

}  // namespace clpace
