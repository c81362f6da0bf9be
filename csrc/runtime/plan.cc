#include "runtime/plan.h"

#include <chrono>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "graph/feeders.h"
#include "graph/passes.h"
#include "kernels/signature.h"
#include "tuning/trial.h"

namespace clpace {
namespace {

Json describe(const Task& task, const Target& target) {
  Json entry = Json::object({{"signature", signature_of(task, target)},
                             {"operations", task.operations},
                             {"bytes", traffic_bytes(task, target)}});
  if (!task.feeder.empty()) {
    const auto [first, second] = parts_of(task);
    entry.set("parts", std::vector{signature_of(first, target), signature_of(second, target)});
  }
  return entry;
}

}  // namespace

Plan::Plan(std::shared_ptr<Backend> backend, const Graph& graph,
           const std::vector<std::string>& origin_names)
    : backend_(std::move(backend)) {
  check_fits(graph, backend_->device());
  const Target target = backend_->target();
  Selector selector(target, backend_->tuning());
  Lowered lowered = lower(optimize(graph), target.half ? DType::kF16 : DType::kF32);
  attach_feeders(lowered, [&](const Task& joined) { return selector.joins(joined); });
  for (const Task& task : lowered.tasks) tasks_.push_back(without_weights(task));
  list_alternatives(lowered);
  peak_live_bytes_ = peak_live_bytes(lowered.storages);
  memory_ = std::make_unique<Memory>(backend_->context(), lowered, graph.inputs.size(),
                                     graph.outputs.size());

  std::vector<Selection> selections;
  for (Task& task : lowered.tasks) {
    memory_->locate(task);
    selections.push_back(selector.select(task));
  }
  const auto start = std::chrono::steady_clock::now();
  bind(lowered.tasks, selections);
  compile_us_ = (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);

  std::string key = backend_->device().identity();
  std::vector<const cl::Launch*> launches;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const auto& [choice, tuned, call] = selections[i];
    launches.push_back(&steps_[i].launch);
    key += digest(cat(call.source, call.words));
    Json entry = describe(tasks_[i], target);
    entry.set("name", std::string(choice.variant->name));
    entry.set("variant", choice.name());
    entry.set("tuned", tuned);
    entry.set("nodes", permute(origin_names, tasks_[i].origins));
    kernels_.push(std::move(entry));
  }
  dispatcher_ = std::make_unique<Dispatcher>(*backend_, std::move(launches), digest(key));
}

void Plan::list_alternatives(const Lowered& lowered) {
  const auto add = [&](Task task) {
    tasks_.push_back(without_weights(std::move(task)));
    alternatives_.push(describe(tasks_.back(), backend_->target()));
  };
  for (size_t i = 0; i < lowered.tasks.size(); ++i) {
    if (!lowered.tasks[i].feeder.empty()) {
      for (Task& part : parts_of(lowered.tasks[i])) add(std::move(part));
    } else if (std::optional<Task> joined = with_feeder(lowered, i)) {
      add(std::move(*joined));
    }
  }
}

// Each kernel is launched once, since that is when drivers refuse a work group.
void Plan::bind(const std::vector<Task>& tasks, std::vector<Selection>& selections) {
  std::set<std::string> sources;
  for (const Selection& selection : selections) sources.insert(selection.call.source);
  try {
    backend_->programs().prepare({sources.begin(), sources.end()});
  } catch (const Error& error) {
    backend_->log()(LogLevel::kInfo, "building the kernels one by one, because ", error.what());
  }

  const cl::Queue queue(backend_->context());
  cl::Event last;
  std::set<std::string> refused;
  const auto launch = [&](size_t i, bool waits) {
    const auto attempt = [&] {
      Step step = Step::bind(*backend_, *memory_, selections[i].call);
      cl::Event event = queue.enqueue_with_event(step.launch);
      if (waits) queue.wait(event);
      last = std::move(event);
      steps_.push_back(std::move(step));
    };
    try {
      if (refused.count(selections[i].call.source) == 0) return attempt();
    } catch (const Error& error) {
      refused.insert(selections[i].call.source);
      backend_->log()(LogLevel::kWarning, "replacing the kernel \"", selections[i].choice.name(),
                      "\" with the portable one, because ", error.what());
    }
    auto [portable, call] = portable_kernel(tasks[i], backend_->target());
    selections[i] = {portable, false, std::move(call)};
    attempt();
  };
  for (size_t i = 0; i < tasks.size(); ++i) launch(i, false);
  try {
    if (last) queue.wait(last);
  } catch (const Error&) {
    // Some drivers refuse a launch only as it runs. Waiting for each one tells which.
    steps_.clear();
    for (size_t i = 0; i < tasks.size(); ++i) launch(i, true);
  }
  link_prefetches(backend_->context(), steps_);
}

void Plan::run(const void* const* inputs, void* const* outputs) {
  const std::lock_guard lock(mutex_);
  if (!steps_.empty()) dispatcher_->run(*memory_, inputs, outputs);
}

Json Plan::log_traces(std::optional<TraceLog> next) {
  const std::lock_guard lock(mutex_);
  return dispatcher_->log_traces(std::move(next));
}

void Plan::report(Json& report) const {
  const std::lock_guard lock(mutex_);
  std::set<const void*> counted;
  size_t weight_bytes = 0;
  for (const Step& step : steps_) {
    for (const auto& constant : step.constants) {
      if (counted.insert(constant.get()).second) weight_bytes += constant->bytes;
    }
  }
  report.set("launches", steps_.size());
  report.set("kernels", kernels_);
  report.set("alternatives", alternatives_);
  report.set("activation_bytes", memory_->scratch_bytes());
  report.set("peak_live_bytes", peak_live_bytes_);
  report.set("weight_bytes", weight_bytes);
  report.set("compile_us", compile_us_);
  dispatcher_->report(report);
}

}  // namespace clpace
