#include "runtime/plan.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/stopwatch.h"
#include "compiler/step_down.h"
#include "kernels/signature.h"
#include "opencl/process.h"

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
  const cl::ExitDelay delay;
  CompileOptions options = backend_->options().compiler;
  while (!build(graph, options)) executable_.reset();
  for (Weights& weights : program_.weights) weights.parts.clear();
  dispatcher_ =
      std::make_unique<Dispatcher>(*backend_, *executable_, key_of(program_, backend_->device()));
}

// Returns false, having narrowed the options, if it is worth trying again.
bool Plan::build(const Graph& graph, CompileOptions& options) {
  program_ = compile(graph, backend_->device(), backend_->tuning(), options, &tasks_);
  Stopwatch watch;
  try {
    executable_ = std::make_unique<Executable>(*backend_, program_);
  } catch (const Error& error) {
    if (program_.storage == Storage::kBuffer) throw;
    backend_->log()(LogLevel::kWarning, "using buffers in place of images, because ", error.what());
    options.storage = Storage::kBuffer;
    return false;
  }
  compile_us_ += watch.lap_us();
  if (!step_down(options, program_, executable_->objections())) return true;
  announce_objections();
  return false;
}

// That a kernel does not fit the registers is routine. That it fails is not.
void Plan::announce_objections() const {
  std::set<int> announced;
  for (const Objection& objection : executable_->objections()) {
    const Launch& launch = program_.launches[objection.launch];
    if (!announced.insert(launch.kernel).second) continue;
    backend_->log()(
        objection.kind == Objection::Kind::kFails ? LogLevel::kWarning : LogLevel::kInfo,
        "replacing the kernel \"", launch.choice, "\", because ", objection.reason);
  }
}

void Plan::run(const void* const* inputs, void* const* outputs) {
  cl::require_unforked();
  const std::lock_guard lock(mutex_);
  std::optional<cl::ExitDelay> delay;
  if (runs_ == 0) delay.emplace();  // some drivers compile a kernel again at its first launch
  ++runs_;
  if (!program_.launches.empty()) dispatcher_->run(inputs, outputs);
}

State::Values Plan::state() const {
  const std::lock_guard lock(mutex_);
  return executable_->memory().state().save(backend_->context());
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
  report["storage"] = program_.storage == Storage::kImage ? "image" : "buffer";
  if (backend_->device().max_image_lines > 0)
    report["storage_signature"] = program_.storage_signature;
  report["activation_bytes"] = program_.memory.scratch_bytes();
  report["peak_live_bytes"] = peak_live_bytes(program_.tensors);
  report["weight_bytes"] = weight_bytes;
  report["compile_us"] = compile_us_;
  const std::lock_guard lock(mutex_);
  report["runs"] = runs_;
  dispatcher_->report(report);
}

}  // namespace clpace
