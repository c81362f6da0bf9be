#include "runtime/plan.h"

#include <set>

#include "base/hash.h"
#include "graph/passes.h"

namespace clpace {

Plan::Plan(std::shared_ptr<Backend> backend, const Graph& graph,
           const std::vector<std::string>& origin_names)
    : backend_(std::move(backend)) {
  backend_->check_fits(graph);
  const Target target{backend_->device(), backend_->options().precision == Precision::kFp16};
  Graph optimized = sink_reindexing(graph);
  fold_padding(optimized);
  Lowered lowered = lower(optimized, target.half ? DType::kF16 : DType::kF32);
  peak_live_bytes_ = peak_live_bytes(lowered.storages);
  memory_ = std::make_unique<Memory>(backend_->context(), lowered, graph.inputs.size(),
                                     graph.outputs.size());

  std::vector<KernelCall> calls;
  std::vector<std::string> sources;
  std::string key = backend_->device().identity();
  for (Task& task : lowered.tasks) {
    memory_->locate(task);
    const Choice choice = choices_for(task, target).front();
    calls.push_back(choice.write(task, target));
    sources.push_back(calls.back().source);
    key += digest(cat(sources.back(), calls.back().words));
    kernels_.push(Json::object({{"name", std::string(choice.variant->name)},
                                {"variant", choice.name()},
                                {"nodes", permute(origin_names, task.origins)}}));
  }
  backend_->programs().prepare(sources);
  for (const KernelCall& call : calls) steps_.push_back(Step::bind(*backend_, *memory_, call));

  std::vector<const cl::Launch*> launches;
  for (const Step& step : steps_) launches.push_back(&step.launch);
  dispatcher_ = std::make_unique<Dispatcher>(*backend_, std::move(launches), digest(key));
}

void Plan::run(const void* const* inputs, void* const* outputs) {
  const std::lock_guard lock(mutex_);
  if (!steps_.empty()) dispatcher_->run(*memory_, inputs, outputs);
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
  report.set("activation_bytes", memory_->scratch_bytes());
  report.set("peak_live_bytes", peak_live_bytes_);
  report.set("weight_bytes", weight_bytes);
  dispatcher_->report(report);
}

}  // namespace clpace
