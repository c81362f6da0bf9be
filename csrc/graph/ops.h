#pragma once

#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <variant>

#include "graph/function.h"
#include "graph/tensor.h"

namespace clpace {
struct Graph;
}  // namespace clpace

// The primitives. Images are [batch, height, width, channels]. Each node has one result, and
// whatever that result's shape already says is not repeated here.
namespace clpace::op {

struct Elementwise {
  Fn fn;
};

// How a window slides along one spatial axis.
struct Slide {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
};
using Window = std::array<Slide, 2>;  // height, width

inline bool is_padded(const Window& window) {
  return window[0].pad_before != 0 || window[0].pad_after != 0 || window[1].pad_before != 0 ||
         window[1].pad_after != 0;
}

// The third axis of a 3-D convolution. Its images are the slices of volumes, in order, and its
// filter's height holds the lines of one slice after another.
struct Depth {
  Slide slide;
  int64_t spread = 1;
  int64_t input_size = 1;
  int64_t output_size = 1;
};

// Operands: the image and a filter [height, width, input channels per group, output channels].
struct Conv {
  Window window;
  int64_t groups = 1;
  float pad_value = 0;
  // The distance between input pixels. Above 1, the gaps are zeros: a transposed convolution.
  std::array<int64_t, 2> spread = {1, 1};
  // This many leading output channels read only the middle tap; their other weights are zero.
  int64_t pointwise_channels = 0;
  std::optional<Depth> depth;
};

// [..., m, k] by [..., k, n]. The operands have one rank, at most 4, and equal leading sizes.
struct MatMul {};

struct Pool {
  enum class Kind { kMax, kAverage, kAverageWithPadding };

  Kind kind;
  Window window;
};

// Reduced axes stay, with size 1. The arg kinds give kI32.
struct Reduce {
  enum class Kind { kSum, kMean, kProduct, kMax, kMin, kFirstArgMax, kLastArgMax };

  Kind kind;
  Axes axes;
};

// Along the last axis. Each is one primitive so that its sums never leave fp32.
struct Normalize {
  enum class Kind {
    kSoftmax,
    kLogSoftmax,
    kStandardize,     // (x - mean) / sqrt(variance + epsilon)
    kRootMeanSquare,  // x / sqrt(mean(x * x) + epsilon)
  };

  Kind kind;
  float epsilon = 0;
};

// Mixes values by the softmax of scores, which are the products of queries and keys. Operands:
// queries [batch, heads, m, depth], keys [batch, shared heads, n, depth], values [batch, shared
// heads, n, channels], and then those of the masks, which broadcast to [batch, heads, m, n].
// Neighbouring heads share their keys and values.
struct Attention {
  // Changes the scores of the keys that it hides. Here x is its operand's element, or else zero.
  struct Mask {
    enum class Kind {
      kBias,        // adds x to every score
      kFalse,       // hides a key if x is false, or is not positive
      kTrue,        // if x is true
      kAfter,       // if key > query + offset + x, as a causal mask does
      kBefore,      // if key < query + offset + x
      kFromLength,  // if key >= offset + x
    };

    Kind kind;
    // Takes the place of a hidden score, or is added to it.
    float fill = -INFINITY;
    bool adds = false;
    Size offset = 0;
    bool has_operand = false;
  };

  // Each score is scaled, then becomes cap * tanh(score / cap), and then meets the masks in turn.
  float scale = 1;
  std::optional<float> cap;
  std::vector<Mask> masks;
  // A query gives zeros if none of its scores is above this, or if its softmax is NaN.
  std::optional<float> hidden_score;
  bool zeroes_nan = false;

  // Of a head. A kernel keeps whole queries and results close at hand.
  static constexpr int64_t kMostChannels = 1024;
};

// A loop through time. The operands are the inputs of `step`, whose outputs replace the first few:
// the states, [directions, batch, size]. An operand of rank 4 has a leading axis of time, which
// `step` does not see. The result is [time, directions, batch, states, largest size]: the first
// states after each step, filled up with zeros.
//
// `step` is a series of stages. A stage multiplies a vector by an operand, and goes on with slices
// of that product, and with elementwise work of one size. That includes lookups in a table of one
// axis, whose indices are in range. No later stage reads a state that an earlier one replaced.
struct Recurrence {
  std::shared_ptr<const Graph> step;
  // Of the first direction. A second one always runs backwards.
  bool backwards = false;
};

// Each output pixel is a weighted sum of input pixels, separable by axis. Operands: the image, then
// for height and for width a kI32 table of input positions and a table of weights, both
// [output size, taps].
struct Resample {};

// Operands: the data and one-dimensional indices.
struct Gather {
  enum class Negative { kFromEnd, kOutOfRange };

  int axis;
  Negative negative = Negative::kFromEnd;

  // Counted from the front. Declines an index that is out of range.
  Size position_of(Size index, Size length) const;
};

// The inverse of a gather. Operands: data [rows, channels], updates [count, channels], the row that
// each update goes to, and the updates' numbers, sorted by that row. Both lists are kI32.
struct Scatter {
  // How an update joins what is in its row so far. Without one, it replaces that.
  std::optional<Fn> combine;
};

// One round of a stable merge sort, in which NaN comes last. Operands: keys [rows, length] and,
// after the first round, the last one's result: [rows, candidates, 1] kI32 positions of keys, in
// sorted runs. The runs of a group become one. A row's last run and last group may be short.
struct Merge {
  bool descending;
  int64_t run;
  int64_t group;
  int64_t kept;  // of each group
};

// Non-maximum suppression. Operands: boxes [count, 4] as the least and the greatest y and x, scores
// [rows, count], and their positions from the best down. Gives [rows, most, 1] kI32 positions of
// the boxes that overlap no better one that is kept, and -1 once there are no more.
struct Suppress {
  float least_score;
  float most_overlap;  // the intersection's share of the union
};

// Reads an image or a volume between its pixels. The second operand's channels are x, y and perhaps
// z, which run from -1 to 1 across the first.
struct Warp {
  enum class Filter { kNearest, kLinear, kCubic };
  enum class Outside { kZero, kEdge, kMirror };

  Filter filter;
  Outside outside;
  // Whether -1 and 1 are the middles of the outermost pixels, or their outer edges.
  bool align_corners;

  // Along each axis.
  int taps() const { return filter == Filter::kCubic ? 4 : filter == Filter::kLinear ? 2 : 1; }
};

struct Pad {
  Shape before;
  float value = 0;
};

struct Concat {
  int axis;
};

// A few kI32 or kI64 numbers, some of which are open sizes. It has no operands.
struct Sizes {
  Shape elements;
};

// These five only re-index their operand, and usually cost no launch.
struct Reshape {};
struct Broadcast {};
struct Transpose {
  Axes order;
};
struct Slice {
  Shape starts;
  Shape steps;
};
// Makes two axes of one: frames, which start `step` apart and may overlap, and their elements.
struct Frames {
  int axis;
  int64_t step;
};

using Any = std::variant<Elementwise, Conv, MatMul, Pool, Reduce, Normalize, Attention, Recurrence,
                         Resample, Gather, Scatter, Merge, Suppress, Warp, Pad, Concat, Reshape,
                         Broadcast, Transpose, Slice, Frames, Sizes>;

}  // namespace clpace::op
