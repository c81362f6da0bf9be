#include "api/interface.h"

#include "base/error.h"
#include "graph/describe.h"
#include "kernels/product.h"
#include "kernels/signature.h"
#include "opencl/discovery.h"
#include "runtime/partition.h"
#include "tuner/trial.h"

namespace clpace::api {
namespace {

Options parse(const Settings& options) { return Options::parse({options.begin(), options.end()}); }

Json devices() {
  Json list = Json::array();
  for (const cl::Device& device : cl::devices()) {
    list.emplace_back(device.to_json())
        .update({{"index", device.index},
                 {"library", device.library},
                 {"half_arithmetic", device.half_arithmetic},
                 {"family", device.family.name},
                 {"default", device.index == cl::select_device("").index}});
  }
  return list;
}

void add_package_folder(const std::filesystem::path& folder) { cl::add_package_folder(folder); }

Device select_device(const Settings& options) {
  const cl::Device& it = cl::select_device(parse(options).device);
  const bool is_cpu = it.type == DeviceFacts::Type::kCpu;
  return {it.index, it.compute_units, it.name, it.platform, it.driver, is_cpu};
}

std::optional<std::filesystem::path> cache_folder(const Settings& options) {
  const std::string folder = parse(options).cache_dir;
  return folder.empty() ? std::nullopt : std::optional(folder);
}

std::string tuning_file(const Settings& options) {
  return TuningTable::file_name(cl::select_device(parse(options).device));
}

void build_kernels(const Settings& options, const Texts& sources) {
  // Opening a context costs more than building a kernel, and the tuner's workers build many.
  thread_local auto& backend = *new std::shared_ptr<Backend>();
  backend = Backend::open(parse(options));
  backend->kernels().prepare(sources);
}

std::array<int64_t, 3> plain(const clpace::Grid& grid) { return {grid[0], grid[1], grid[2]}; }

Program program(int partition) {
  const clpace::Program source = Partition::find_plan(partition)->program();
  Program result{to_text(source), source.kernels};
  for (const clpace::Operation& it : source.graph) {
    result.graph.push_back({it.value, it.name, it.attributes, cat(name_of(it.type)), it.shape,
                            it.operands, it.origins, it.is_output});
  }
  for (const clpace::Launch& it : source.launches) {
    result.launches.push_back({it.kernel, it.work.signature, it.variant, it.choice,
                               cat(name_of(it.chosen_by)), it.group_size, plain(it.groups),
                               it.after, it.values, it.origins});
  }
  return result;
}

std::vector<Trace> log_traces(int partition, const std::optional<std::string>& detail) {
  std::optional<TraceLog> log(detail);
  Partition::find_plan(partition)->swap_trace_log(log);
  std::vector<Trace> traces;
  if (!log) return traces;
  for (const auto& [start_us, run, stamps] : log->runs()) {
    Trace& trace = traces.emplace_back(Trace{start_us, run.upload_us, run.wait_us + run.copy_us});
    for (const auto& [end, enqueue, flush] : run.batches)
      trace.batches.emplace_back(end, enqueue, flush);
    for (const auto& [queued, start, end] : stamps) trace.stamps.emplace_back(queued, start, end);
  }
  return traces;
}

Layer layer_of(const Task& task, const Target& target) {
  const Work work = work_of(task, target);
  const std::string operation = task.op ? name_of(*task.op) : "map";
  Layer layer{work.signature,
              work.parts,
              static_cast<double>(work.operations),
              static_cast<double>(work.bytes),
              operation,
              target.of(task).half(),
              task.output.shape()};
  for (const Operand& input : task.inputs) layer.input_shapes.push_back(input.shape());
  layer.epilogue_terms = static_cast<int>(task.epilogue.terms.size());
  const auto* conv = task.as<op::Conv>();
  if (const auto* pool = task.as<op::Pool>(); conv != nullptr || pool != nullptr) {
    const auto& [y, x] = conv != nullptr ? conv->window : pool->window;
    layer.window = {y.size, x.size};
    layer.stride = {y.stride, x.stride};
  }
  return layer;
}

std::vector<Layer> layers(int partition) {
  const std::shared_ptr<Plan> plan = Partition::find_plan(partition);
  std::vector<Layer> all;
  for (const Task& task : plan->tasks()) all.push_back(layer_of(task, plan->backend().target()));
  return all;
}

// One layer of a live partition, and the ways to run it.
struct Subject {
  Subject(int partition, int launch)
      : plan(Partition::find_plan(partition)),
        task(plan->tasks().at(launch)),
        offered(choices_for(task, plan->backend().target())) {}

  std::vector<Choice> named(const Texts& names) const {
    std::vector<Choice> choices;
    for (const std::string& name : names) {
      const Choice* choice = find_choice(offered, name);
      if (choice == nullptr) fail("\"", name, "\" cannot run this launch");
      choices.push_back(*choice);
    }
    return choices;
  }
  Trial trial() const { return {plan->backend(), task}; }

  std::shared_ptr<Plan> plan;
  Task task;
  std::vector<Choice> offered;
};

std::vector<Offer> offers(int partition, int launch) {
  std::vector<Offer> all;
  for (const Choice& choice : Subject(partition, launch).offered) {
    Offer& offer = all.emplace_back(Offer{choice.name(), cat(choice.variant->name), choice.cost});
    offer.registers = choice.footprint.registers;
    offer.sums = choice.footprint.sums;
    const auto& names = choice.variant->parameter_names;
    for (size_t i = 0; i < names.size(); ++i)
      offer.parameters.emplace(names[i], choice.parameters[i]);
  }
  return all;
}

std::vector<Grid> grids(int partition, int launch, const Texts& choices) {
  const Subject subject(partition, launch);
  const clpace::Program trial = subject.trial().program_for(subject.named(choices));
  std::vector<Grid> all;
  for (size_t i = 1; i <= choices.size(); ++i)
    all.push_back({trial.launches[i].group_size, plain(trial.launches[i].groups)});
  return all;
}

std::vector<std::vector<double>> cost_terms(int partition, int launch, const Texts& choices) {
  const Subject subject(partition, launch);
  const Target target = subject.plan->backend().target().of(subject.task);
  const Product product = Product::of(subject.task).value_or(Product{});
  std::vector<std::vector<double>> all;
  for (const Choice& choice : subject.named(choices)) {
    std::vector<double>& listed = all.emplace_back();
    if (choice.variant->effort == nullptr) continue;
    const Terms counts =
        choice.variant->effort(product, target, choice.parameters).counts_on(target.device);
    listed.assign(counts.begin(), counts.end());
  }
  return all;
}

Texts trial_sources(int partition, int launch, const Texts& choices) {
  const Subject subject(partition, launch);
  return subject.trial().sources(subject.named(choices));
}

std::vector<Measurement> measure(int partition, int launch, const Texts& choices, int rounds) {
  const Subject subject(partition, launch);
  std::vector<Measurement> all;
  for (const auto& [it, source, us, error, local_bytes, private_bytes] :
       subject.trial().measure(subject.named(choices), rounds)) {
    all.push_back({it.choice, source, error, us, it.group_size, plain(it.groups), local_bytes,
                   private_bytes});
  }
  return all;
}

void save_precompiled(int partition, const std::filesystem::path& file) {
  const std::shared_ptr<Backend> backend = Partition::find_backend(partition);
  if (!backend->recording()) fail("partition ", partition, " lacks the option recording=on");
  replace_file(file, Archive::seal(backend->recording()->entries()));
}

}  // namespace

const Interface& interface() {
  static constexpr Interface kInterface = {devices,
                                           Partition::reports,
                                           add_package_folder,
                                           select_device,
                                           cache_folder,
                                           tuning_file,
                                           build_kernels,
                                           Partition::ids,
                                           program,
                                           log_traces,
                                           layers,
                                           offers,
                                           grids,
                                           cost_terms,
                                           trial_sources,
                                           measure,
                                           save_precompiled};
  return kInterface;
}

}  // namespace clpace::api
