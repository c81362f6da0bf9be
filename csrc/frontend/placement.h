#pragma once

#include <array>
#include <functional>

#include "runtime/partition.h"

namespace clpace::frontend {

// The first of these that suits a model stands in for each size that it leaves open, other than the
// batch, while its nodes are chosen. They survive the usual halvings, and the later ones hold long
// windows and whole frames of audio.
inline constexpr std::array<int64_t, 3> kTypicalSizes = {256, 3840, 230'400};

// Stands in for a size that depends on data, such as the number of keypoints found.
inline constexpr int64_t kTypicalCount = 1024;

// Positions among a model's nodes.
using Members = std::vector<int>;

// The arithmetic in a part of a model, and whether it is worth a round trip to the device.
struct Work {
  double operations = 0;
  bool repays_transfers = false;

  // Whether it is also worth planning so many nodes for every run.
  bool repays_planning(size_t nodes) const;
};
Work work_of(const Graph& graph);

// Which of a model's nodes go to the device, and why each of the others does not. A front end
// groups the nodes into partitions as its runtime demands, and this decides which of those stay.
class Placement {
 public:
  // Takes each node in turn unless `check` declines it. A nested model is a loop's or a branch's.
  Placement(std::vector<ModelNode> nodes, bool is_nested, const std::function<void(int)>& check);

  bool is_taken(int node) const { return nodes_[node].reason.empty(); }
  Members taken() const;

  // For nodes that the device could run.
  void leave(const Members& members, const std::string& reason);
  // A model that is supported whole is taken however small it is, unless it is nested.
  void leave_if_too_small(const Members& members, const std::function<Work()>& work);
  // Applies max_delegated_partitions, of which other graphs of the model may have `used` some.
  void keep_largest(const std::vector<Members>& partitions, const std::function<Work(int)>& work,
                    const Options& options, size_t used = 0);
  // Hands the nodes back with a warning if `prepare` throws. No runtime takes them back later.
  void attempt(const Members& members, const Log& log, const std::function<void()>& prepare);

  std::vector<ModelNode> describe(const Members& members) const { return permute(nodes_, members); }
  NodesLeft left(const std::function<bool(int)>& is_omitted = nullptr) const;

 private:
  std::vector<ModelNode> nodes_;
  bool takes_any_size_ = false;
};

}  // namespace clpace::frontend
