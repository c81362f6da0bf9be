#include "graph/feeders.h"

namespace clpace {
namespace {

bool can_feed(const Task& task) {
  constexpr int64_t kMaxTaps = 25;
  const auto* pool = task.as<op::Pool>();
  const bool per_channel =
      is_depthwise(task) || (pool != nullptr && pool->kind == op::Pool::Kind::kMax);
  return per_channel && task.output.shape()[3] % 4 == 0 && window_taps(task) <= kMaxTaps;
}

}  // namespace

std::optional<Task> with_feeder(const Lowered& lowered, size_t first) {
  if (first + 1 >= lowered.tasks.size()) return std::nullopt;
  const Task& feeder = lowered.tasks[first];
  const Task& next = lowered.tasks[first + 1];
  const auto* conv = next.as<op::Conv>();
  if (!can_feed(feeder) || conv == nullptr || conv->groups != 1 || !reads_one_pixel(*conv) ||
      conv->window[0].stride * conv->window[1].stride != 1 || !next.inputs[1].constant) {
    return std::nullopt;
  }
  const Operand& written = feeder.output;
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
  if (!private_to_pair || !same_view) return std::nullopt;
  Task joined = next;
  joined.feeder = {feeder};
  joined.operations += feeder.operations;
  joined.origins.insert(joined.origins.begin(), feeder.origins.begin(), feeder.origins.end());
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
