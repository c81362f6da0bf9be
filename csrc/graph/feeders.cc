#include "graph/feeders.h"

namespace clpace {

std::optional<Task> with_feeder(const Lowered& lowered, size_t first) {
  if (first + 1 >= lowered.tasks.size()) return std::nullopt;
  const Task& depthwise = lowered.tasks[first];
  const Task& next = lowered.tasks[first + 1];
  const auto* conv = next.as<op::Conv>();
  if (!is_depthwise(depthwise) || conv == nullptr || conv->groups != 1 || !reads_one_pixel(*conv) ||
      conv->window[0].stride * conv->window[1].stride != 1 || !next.inputs[1].constant) {
    return std::nullopt;
  }
  const Operand& written = depthwise.output;
  const Operand& read = next.inputs[0];
  const Storage& between = lowered.storages[written.storage];
  int readers = 0;
  for_each_read(next,
                [&](const Operand& operand) { readers += operand.storage == written.storage; });
  const bool private_to_pair = between.role == Storage::Role::kScratch && readers == 1 &&
                               between.first_task == static_cast<int>(first) &&
                               between.last_task == between.first_task + 1 &&
                               next.output.storage != written.storage;
  const bool same_view = read.storage == written.storage && read.shape() == written.shape() &&
                         read.view.is_dense() && written.view.is_dense() &&
                         read.view.offset == written.view.offset;
  const Shape& filter = depthwise.inputs[1].shape();
  constexpr int64_t kMaxTaps = 25;
  if (!private_to_pair || !same_view || filter[3] % 4 != 0 || filter[0] * filter[1] > kMaxTaps) {
    return std::nullopt;
  }
  Task joined = next;
  joined.feeder = {depthwise};
  joined.operations += depthwise.operations;
  joined.origins.insert(joined.origins.begin(), depthwise.origins.begin(), depthwise.origins.end());
  return joined;
}

std::array<Task, 2> parts_of(const Task& joined) {
  Task pointwise = joined;
  pointwise.feeder.clear();
  pointwise.operations -= joined.feeder[0].operations;
  return {joined.feeder[0], std::move(pointwise)};
}

void attach_feeders(Lowered& lowered, const std::function<bool(const Task&)>& pays) {
  std::vector<Task> tasks;
  for (size_t i = 0; i < lowered.tasks.size(); ++i) {
    std::optional<Task> joined = with_feeder(lowered, i);
    if (joined && pays(*joined)) {
      tasks.push_back(std::move(*joined));
      ++i;
    } else {
      tasks.push_back(lowered.tasks[i]);
    }
  }
  lowered.tasks = std::move(tasks);
  lowered.mark_lifetimes();
}

}  // namespace clpace
