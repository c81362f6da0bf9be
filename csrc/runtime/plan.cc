#include "runtime/plan.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/stopwatch.h"
#include "compiler/step_down.h"
#include "graph/fingerprint.h"
#include "kernels/signature.h"
#include "lowering/resize.h"
#include "opencl/process.h"

namespace clpace {
namespace {

Json describe(const Work& work) {
  Json entry = {{"signature", work.signature},
                {"operations", work.operations.value()},
                {"bytes", work.bytes.value()}};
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

void pass_on_log(Dispatcher& from, Dispatcher& to) {
  std::optional<TraceLog> log;
  from.swap_trace_log(log);
  to.swap_trace_log(log);
}

}  // namespace

Plan::Plan(std::shared_ptr<Backend> backend, const Graph& graph,
           std::vector<std::string> origin_names, std::shared_ptr<Workspace> workspace,
           std::unique_ptr<Formulas> formulas)
    : backend_(std::move(backend)),
      origin_names_(std::move(origin_names)),
      workspace_(std::move(workspace)),
      formulas_(formulas ? std::move(formulas) : std::make_unique<Formulas>()),
      sizes_(formulas_->present()),
      has_state_(!graph.state_inputs.empty()) {
  const std::lock_guard lock(mutex());
  options_ = workspace_ ? workspace_->options : backend_->options().compiler;
  if (workspace_) findings_key_ = workspace_->findings_key;
  const bool is_half = backend_->target().half();
  if (is_half && findings_key_.empty()) {
    findings_key_ = digest(fingerprint_of(graph) + name_of(options_.precision));
    options_.findings = backend_->findings().recall(findings_key_);
  }
  if (workspace_) workspace_->pursue_wishes();
  std::vector<std::string> postponed = kernels_to_postpone(graph);
  options_.is_draft = !postponed.empty();
  build_ = build(graph);
  if (std::exchange(options_.is_draft, false))
    building_ = std::make_unique<BackgroundBuild>(*backend_, std::move(postponed));
  // Another build would lose a state.
  awaits_kernels_ = building_ || (workspace_ && workspace_->pursue_wishes() && !has_state_);
  if (is_half || awaits_kernels_) graph_ = graph;
}

// Those of the real program, if a draft would be ready much sooner.
std::vector<std::string> Plan::kernels_to_postpone(const Graph& graph) const {
  constexpr size_t kMostToWaitFor = 2;
  if (!backend_->options().starts_quickly || workspace_ || has_state_ || backend_->recording())
    return {};
  const cl::ExitDelay delay;
  Program program = compile(graph, backend_->device(), backend_->tuning(), options_);
  if (backend_->kernels().missing(program.kernels).size() <= kMostToWaitFor) return {};
  return std::move(program.kernels);
}

std::unique_ptr<Plan::Build> Plan::build(const Graph& graph) {
  const cl::ExitDelay delay;
  auto build = std::make_unique<Build>();
  if (workspace_) options_.findings.add(workspace_->options.findings);
  while (!try_to_build(graph, *build)) build->executable.reset();
  if (Recording* recording = backend_->recording())
    recording->add_program(build->program, options_);
  for (Weights& weights : build->program.weights) weights.parts.clear();
  if (!workspace_) {
    build->dispatcher = std::make_unique<Dispatcher>(*backend_, *build->executable,
                                                     key_of(build->program, backend_->device()));
    return build;
  }
  build->executable->accept();
  if (!build_) added_bytes_ = build->executable->unshared_bytes();
  build->dispatcher = workspace_->dispatcher_for(build->program, *build->executable);
  build->range = Workspace::range_of_work(build->program);
  if (!build->program.launches.empty()) {
    options_.storage = build->program.storage;
    workspace_->options = options_;
    workspace_->findings_key = findings_key_;
  }
  return build;
}

void Plan::rebuild() {
  std::unique_ptr<Build> next = build(graph_);
  pass_on_log(*build_->dispatcher, *next->dispatcher);
  build_ = std::move(next);
}

bool Plan::reshape(const std::vector<int64_t>& sizes) {
  const std::lock_guard lock(mutex());
  if (sizes == sizes_) return true;
  if (has_state_ || !formulas_->evaluate(sizes)) return false;
  sizes_ = sizes;
  runs_ = 0;
  resize(build_->program, *formulas_);
  build_->executable->note_resize();
  if (const int range = Workspace::range_of_work(build_->program); range != build_->range)
    switch_dispatcher(range);
  return true;
}

void Plan::log_refusal() const {
  const std::lock_guard lock(mutex());
  backend_->log()(LogLevel::kDebug,
                  "the last program does not hold for the new sizes: ", formulas_->objection());
}

void Plan::switch_dispatcher(int range) {
  Build& build = *build_;
  std::unique_ptr<Dispatcher>& next = build.other_dispatchers[range];
  if (!next) next = workspace_->dispatcher_for(build.program, *build.executable);
  pass_on_log(*build.dispatcher, *next);
  build.other_dispatchers[std::exchange(build.range, range)] =
      std::exchange(build.dispatcher, std::move(next));
}

// Only people and tools read these, so `reshape` leaves them.
void Plan::update_descriptions() const {
  if (!formulas_->has_symbols()) return;
  Program& program = build_->program;
  for (Operation& node : program.graph) formulas_->update_all(node.shape);
  for (size_t i = 0; i < program.launches.size(); ++i) {
    resize(build_->tasks[i], *formulas_);
    Work present = work_of(build_->tasks[i], backend_->target());
    program.launches[i].work.signature = std::move(present.signature);
    program.launches[i].work.parts = std::move(present.parts);
  }
}

void Plan::take_up_faster_kernels() {
  awaits_kernels_ = false;
  building_.reset();  // if it failed, stepping down finds the kernel at fault
  try {
    rebuild();
  } catch (const Error& error) {
    backend_->log()(LogLevel::kInfo, "keeping the kernels in use, because ", error.what());
  }
  if (!backend_->target().half()) graph_ = {};
}

// Returns false, having narrowed the options, if it is worth trying again.
bool Plan::try_to_build(const Graph& graph, Build& build) {
  build.program = formulas_->recording([&] {
    return compile(graph, backend_->device(), backend_->tuning(), options_, &build.tasks);
  });
  resize(build.program, *formulas_);  // the graph may date from other sizes
  Stopwatch watch;
  try {
    build.executable = std::make_unique<Executable>(
        *backend_, build.program, workspace_ ? workspace_->stock() : std::make_shared<Stock>());
  } catch (const Error& error) {
    if (workspace_) workspace_->stock()->release_memory();
    if (build.program.storage == Storage::kBuffer) throw;
    backend_->log()(LogLevel::kWarning, "using buffers in place of images, because ", error.what());
    options_.storage = Storage::kBuffer;
    return false;
  }
  compile_us_ += watch.lap_us();
  if (!step_down(options_, build.program, build.executable->objections())) return true;
  announce_objections(build);
  return false;
}

// That a kernel does not fit the registers is routine. That it fails is not.
void Plan::announce_objections(const Build& build) const {
  std::set<int> announced;
  for (const Objection& objection : build.executable->objections()) {
    const Launch& launch = build.program.launches[objection.launch];
    if (!announced.insert(launch.kernel).second) continue;
    backend_->log()(
        objection.kind == Objection::Kind::kFails ? LogLevel::kWarning : LogLevel::kInfo,
        "replacing the kernel \"", launch.choice, "\", because ", objection.reason);
  }
}

void Plan::run(const void* const* inputs, void* const* outputs) {
  cl::require_unforked();
  const std::lock_guard lock(mutex());
  std::optional<cl::ExitDelay> delay;
  if (runs_ == 0) delay.emplace();  // some drivers compile a kernel again at its first launch
  ++runs_;
  if (build_->program.launches.empty()) return;
  if (awaits_kernels_ && (building_ ? building_->is_over() : !workspace_->pursue_wishes()))
    take_up_faster_kernels();
  dispatch(inputs, outputs);
  if (!build_->executable->memory().alarms().empty()) repeat_widened(outputs);
}

void Plan::dispatch(const void* const* inputs, void* const* outputs) try {
  build_->executable->resume(build_->program);
  build_->executable->borrow(build_->program, inputs, outputs);
  build_->dispatcher->run(inputs, outputs);
} catch (...) {
  // Some drivers find out only now that they lack the memory. Smaller sizes must not inherit that.
  if (workspace_) workspace_->stock()->release_memory();
  throw;
}

// A fault hides those that lie after it, so this may take several turns.
void Plan::repeat_widened(void* const* outputs) {
  constexpr int kMostTurns = 6;
  const auto alarms = [&]() -> const auto& { return build_->executable->memory().alarms(); };
  const std::string first_alarm = describe_alarm(alarms().front());

  // Only the device has the state, and the outputs may have overwritten the caller's inputs.
  std::vector<std::vector<std::byte>> contents;
  std::vector<const void*> inputs;
  const cl::Queue queue(backend_->context());
  for (int i = 0; i < build_->program.input_count; ++i) {
    contents.push_back(
        build_->executable->memory().read(queue, i, build_->program.tensors[i].bytes));
    inputs.push_back(contents.back().data());
  }

  Findings& findings = options_.findings;
  for (int turn = 1; !alarms().empty(); ++turn) {
    Findings news = backend_->findings().recall(findings_key_);
    for (const Alarm& alarm : alarms()) news.all.insert(alarm.finding);
    if (!findings.add(news) || turn == kMostTurns) findings.rule_out_halves = true;
    rebuild();
    ++repeated_runs_;
    dispatch(inputs.data(), outputs);
  }
  const bool is_new = backend_->findings().remember(findings_key_, findings);
  backend_->log()(is_new ? LogLevel::kWarning : LogLevel::kInfo, "half precision failed at ",
                  first_alarm, ". The run was repeated with ",
                  findings.rule_out_halves ? "everything" : "the tensors at fault",
                  " in fp32, as later ones will be");
}

std::string Plan::describe_alarm(const Alarm& alarm) const {
  const Operation& node = build_->program.operation(alarm.value);
  const std::string name =
      node.origins.empty() ? node.name : dump_json(origin_names_[node.origins.back()]);
  return cat(name, ": ", reason_for(alarm.finding.cause));
}

Program Plan::program() const {
  const std::lock_guard lock(mutex());
  update_descriptions();
  return build_->program;
}

std::vector<Task> Plan::tasks() const {
  const std::lock_guard lock(mutex());
  update_descriptions();
  std::vector<Task> tasks = build_->tasks;
  if (workspace_) std::transform(tasks.begin(), tasks.end(), tasks.begin(), without_weights);
  return tasks;
}

State::Values Plan::state() const {
  const std::lock_guard lock(mutex());
  return build_->executable->memory().state().save(backend_->context());
}

void Plan::swap_trace_log(std::optional<TraceLog>& other) {
  const std::lock_guard lock(mutex());
  build_->dispatcher->swap_trace_log(other);
}

std::vector<Plan::Label> Plan::labels() const {
  const std::lock_guard lock(mutex());
  std::vector<Label> labels;
  labels.reserve(build_->program.launches.size());
  for (const Launch& launch : build_->program.launches) {
    labels.push_back({launch.variant, launch.choice, permute(origin_names_, launch.origins)});
  }
  return labels;
}

void Plan::report_precision(Json& report) const {
  const Program& program = build_->program;
  report["half_tensors"] =
      std::count_if(program.tensors.begin(), program.tensors.end(), [](const Tensor& tensor) {
        return tensor.float_value >= 0 && tensor.first_launch >= 0 &&
               tensor.format.type == DType::kF16;
      });
  report["kept_in_fp32"] = Json::array();
  for (const auto& [what, value, reason] : program.widenings) {
    const Operation& node = program.operation(value);
    report["kept_in_fp32"].push_back({{"what", what},
                                      {"nodes", permute(origin_names_, node.origins)},
                                      {"shape", std::vector<int64_t>(node.shape)},
                                      {"reason", reason}});
  }
  report["repeated_runs"] = repeated_runs_;
}

void Plan::report(Json& report) const {
  const std::lock_guard lock(mutex());
  update_descriptions();
  const Program& program = build_->program;
  const std::vector<Task>& tasks = build_->tasks;
  report["launches"] = program.launches.size();
  for (const Launch& launch : program.launches) {
    Json entry = describe(launch.work);
    entry.update({{"name", launch.variant},
                  {"variant", launch.choice},
                  {"tuned", launch.chosen_by == Launch::ChosenBy::kTuning},
                  {"chosen_by", name_of(launch.chosen_by)},
                  {"nodes", permute(origin_names_, launch.origins)}});
    report["kernels"].push_back(std::move(entry));
  }
  report["alternatives"] = Json::array();
  for (size_t i = program.launches.size(); i < tasks.size(); ++i) {
    report["alternatives"].push_back(describe(work_of(tasks[i], backend_->target())));
  }
  int64_t weight_bytes = 0;
  for (const Weights& weights : program.weights) weight_bytes += weights.bytes;
  report["storage"] = program.storage == Storage::kImage ? "image" : "buffer";
  report["open_sizes"] = is_open();
  if (backend_->device().max_image_lines > 0 && !program.storage_signature.empty())
    report["storage_signature"] = program.storage_signature;
  report["activation_bytes"] = program.memory.scratch_bytes();
  report["peak_live_bytes"] = peak_live_bytes(program.tensors);
  report["weight_bytes"] = weight_bytes;
  report["compile_us"] = compile_us_;
  report["runs"] = runs_;
  report["draft"] = building_ != nullptr;
  report_precision(report);
  build_->dispatcher->report(report);
  if (building_) report["schedule"]["settled"] = false;
}

}  // namespace clpace
