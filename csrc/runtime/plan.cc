#include "runtime/plan.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/stopwatch.h"
#include "kernels/signature.h"

namespace clpace {
namespace {

Json describe(const Work& work) {
  Json entry = {{"signature", work.signature},
                {"operations", std::llround(work.operations)},
                {"bytes", std::llround(work.bytes)}};
  if (!work.parts.empty()) entry["parts"] = work.parts;
  return entry;
}

// Equal for programs that take the same time, whatever their weights.
std::string key_of(const Program& program, const DeviceFacts& device) {
  std::string text = device.identity();
  for (const std::string& source : program.kernels) text += digest(source);
  for (const Launch& launch : program.launches) text += cat(launch.kernel, launch.words);
  return digest(text);
}

}  // namespace

Plan::Plan(std::shared_ptr<Backend> backend, const Graph& graph,
           std::vector<std::string> origin_names)
    : backend_(std::move(backend)), origin_names_(std::move(origin_names)) {
  CompileOptions options = backend_->options().compiler;
  do {
    if (executable_) avoid_refused_kernels(options);
    executable_.reset();
    program_ = compile(graph, backend_->device(), backend_->tuning(), options, &tasks_);
    Stopwatch watch;
    executable_ = std::make_unique<Executable>(*backend_, program_);
    compile_us_ += watch.lap_us();
  } while (!executable_->refusals().empty());

  for (Weights& weights : program_.weights) weights.parts.clear();
  dispatcher_ =
      std::make_unique<Dispatcher>(*backend_, *executable_, key_of(program_, backend_->device()));
}

void Plan::avoid_refused_kernels(CompileOptions& options) const {
  std::set<int> announced;
  for (const auto& [index, reason] : executable_->refusals()) {
    const Launch& launch = program_.launches[index];
    if (launch.chosen_by == Launch::ChosenBy::kFallback) fail(reason);
    options.refused.insert(launch.work.signature);
    if (!announced.insert(launch.kernel).second) continue;
    backend_->log()(LogLevel::kWarning, "replacing the kernel \"", launch.choice,
                    "\" with the portable one, because ", reason);
  }
}

void Plan::run(const void* const* inputs, void* const* outputs) {
  const std::lock_guard lock(mutex_);
  if (!program_.launches.empty()) dispatcher_->run(inputs, outputs);
}

void Plan::swap_trace_log(std::optional<TraceLog>& other) {
  const std::lock_guard lock(mutex_);
  dispatcher_->swap_trace_log(other);
}

void Plan::report(Json& report) const {
  report["launches"] = program_.launches.size();
  for (const Launch& launch : program_.launches) {
    Json entry = describe(launch.work);
    entry.update({{"name", launch.variant},
                  {"variant", launch.choice},
                  {"tuned", launch.chosen_by == Launch::ChosenBy::kTuning},
                  {"chosen_by", name_of(launch.chosen_by)},
                  {"nodes", permute(origin_names_, launch.origins)}});
    report["kernels"].push_back(std::move(entry));
  }
  report["alternatives"] = Json::array();
  for (size_t i = program_.launches.size(); i < tasks_.size(); ++i) {
    report["alternatives"].push_back(describe(work_of(tasks_[i], backend_->target())));
  }
  int64_t weight_bytes = 0;
  for (const Weights& weights : program_.weights) weight_bytes += weights.bytes;
  report["activation_bytes"] = program_.memory.scratch_bytes();
  report["peak_live_bytes"] = peak_live_bytes(program_.tensors);
  report["weight_bytes"] = weight_bytes;
  report["compile_us"] = compile_us_;
  const std::lock_guard lock(mutex_);
  dispatcher_->report(report);
}

}  // namespace clpace
