#pragma once

#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {

// What the largest GPUs have for one group. A kernel that needs more spills.
inline constexpr int kGroupRegisters = 65536;

// The queries of an attention, as cl/queries.cl shares them out among groups.
class Queries {
 public:
  explicit Queries(const Task& attention) : task_(attention) {}

  bool is_single() const { return task_.inputs[0].shape()[2] == 1; }
  // The heads of queries that read one head of keys.
  int64_t sharing() const { return task_.inputs[0].shape()[1] / task_.inputs[1].shape()[1]; }
  int64_t depth() const { return task_.inputs[0].shape()[3]; }
  int64_t channels() const { return task_.output.shape()[3]; }
  Size keys() const { return task_.inputs[1].shape()[2]; }
  Size stacks() const { return task_.inputs[0].shape()[0] * task_.inputs[1].shape()[1]; }
  Size groups_per_stack(int rows) const {
    return ceil_div(sharing() * task_.inputs[0].shape()[2], rows);
  }

  // What queries.cl and output.cl declare.
  Grid write(KernelWriter& writer, Size groups_per_stack) const;

 private:
  const Task& task_;
};

// Where an element of the view lies. Unlike Arguments::offset, it has one form at all sizes.
std::string offset_of(Arguments& arguments, const View& view,
                      const std::vector<std::string>& indices);

}  // namespace clpace
