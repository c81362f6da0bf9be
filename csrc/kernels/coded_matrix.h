#pragma once

#include "kernels/accessor.h"

namespace clpace {

// Accessor's counterpart for weights that stay quantized in memory. It writes the OpenCL C that
// unpacks a few adjacent columns at one depth.
//
// The layout is the same for every kernel and tiling, so that one buffer serves many rows and few,
// and an embedding too if the model ties it to its last product. Columns come in panels. For each
// of a panel's columns, a 32-bit word holds the codes of successive depths. So 16 bytes are four
// columns of eight 4-bit weights, and a panel is read from start to end.
class CodedMatrix {
 public:
  static constexpr int64_t kPanelColumns = 16;

  // In expressions: a depth `channel + lane`, whose two terms lie in one word, and a column that
  // is a multiple of the lanes loaded. A column past the last is safe.
  struct Place {
    std::string batch;
    std::string channel;
    std::string lane;
    std::string column;
  };

  // `weights` is [batch, batch, 1, 1, depth, columns], and `block` is its block_along the depth.
  CodedMatrix(Arguments& arguments, const Constant& weights, int64_t block);

  // Each of these is the body of a function that returns so many floats.
  std::string values(int lanes, const Place& place) const;
  // Their two factors.
  std::string steps(int lanes, const Place& place) const;
  std::string scales(int lanes, const Place& place) const;
  // The depths from `channel` on of one column, with zeros past the last.
  std::string quad_of_depths(const std::string& channel, const std::string& column) const;

 private:
  std::string positions(int lanes, const Place& place) const;
  std::string unpacked(int lanes, const Place& place) const;
  std::string scale(int lanes) const;

  int bits_;
  std::optional<Accessor> codes_, scales_, zero_points_;
  bool has_whole_zero_points_ = true;
  // Arguments. `zero_` is what all the zero points have in common.
  std::string depth_, columns_, words_, blocks_, block_, zero_;
};

}  // namespace clpace
