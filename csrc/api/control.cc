#include "api/control.h"

#include <nlohmann/json.hpp>

#include "base/caught.h"
#include "base/error.h"
#include "opencl/discovery.h"
#include "runtime/partition.h"
#include "tuner/trial.h"

namespace clpace {
namespace {

Options options_from(const Json& object) {
  Options::Entries entries;
  for (const auto& entry : object.items()) entries.emplace_back(entry.key(), entry.value());
  return Options::parse(entries);
}

Json describe(const cl::Device& device) {
  Json entry = device.to_json();
  entry.update({{"index", device.index},
                {"library", device.library},
                {"half_arithmetic", device.half_arithmetic}});
  return entry;
}

Json describe_devices() {
  const int best = cl::select_device("").index;
  Json list = Json::array();
  for (const cl::Device& device : cl::devices()) {
    Json entry = describe(device);
    entry["default"] = device.index == best;
    list.push_back(std::move(entry));
  }
  return list;
}

// Calls about one launch of a live partition.
Json answer_for_launch(const std::string& call, const Json& request) {
  const std::shared_ptr<Plan> plan = Partition::find_plan(request.at("partition").get<int>());
  const Task& task = plan->tasks().at(request.at("launch").get<int>());
  const Target target = plan->backend().target();
  const std::vector<Choice> offered = choices_for(task, target);
  Json list = Json::array();
  if (call == "launch.choices") {
    for (const Choice& choice : offered)
      list.push_back(Json::object({{"choice", choice.name()}, {"cost", choice.cost}}));
    return list;
  }
  std::vector<Choice> named;
  for (const std::string name : request.at("choices")) {
    const Choice* choice = find_choice(offered, name);
    if (choice == nullptr) fail("\"", name, "\" cannot run this launch");
    named.push_back(*choice);
  }
  Trial trial(plan->backend(), task);
  if (call == "launch.sources") return trial.sources(named);
  for (const Measurement& result : trial.measure(named, request.at("rounds"))) {
    list.push_back({{"choice", result.choice}, {"source", result.source}});
    list.back().update(result.error.empty() ? Json{{"us", result.us}}
                                            : Json{{"error", result.error}});
  }
  return list;
}

Json build_kernels(const Json& request) {
  // Opening a context costs more than building a kernel, and the tuner's workers build many.
  thread_local auto& backend = *new std::shared_ptr<Backend>();
  backend = Backend::open(options_from(request.at("options")));
  backend->kernels().prepare(request.at("sources"));
  return {};
}

Json log_traces(const Json& request) {
  std::optional<TraceLog> next;
  if (!request.at("detail").is_null()) next.emplace(request.at("detail").get<std::string>());
  return Partition::find_plan(request.at("partition").get<int>())->log_traces(std::move(next));
}

Json answer(const Json& request) {
  const std::string call = request.at("call").get<std::string>();
  if (call == "devices") return describe_devices();
  if (call == "reports") return Partition::reports();
  if (call == "partition_ids") return Partition::ids();
  if (call == "report") return Partition::reports(request.at("id").get<int>());
  if (call == "check_options") return options_from(request.at("options")).cache_dir;
  if (call == "select_device")
    return describe(cl::select_device(options_from(request.at("options")).device));
  if (call == "tuning_file") {
    return TuningTable::file_name(cl::select_device(options_from(request.at("options")).device));
  }
  if (call == "log_traces") return log_traces(request);
  if (call == "compile") return build_kernels(request);
  if (call == "launch.choices" || call == "launch.sources" || call == "launch.measure") {
    return answer_for_launch(call, request);
  }
  if (call == "add_package_folder") {
    cl::add_package_folder(request.at("folder").get<std::string>());
    return {};
  }
  fail("unknown call \"", call, '"');
}

}  // namespace
}  // namespace clpace

const char* clpace_control(const char* request) {
  using clpace::Json;
  thread_local std::string reply;
  try {
    try {
      const Json parsed = clpace::parse_json(request != nullptr ? request : "");
      reply = clpace::dump_json({{"result", clpace::answer(parsed)}});
    } catch (...) {
      reply = clpace::dump_json({{"error", clpace::caught_message()}});
    }
  } catch (...) {
    return R"({"error": "out of memory"})";
  }
  return reply.c_str();
}
