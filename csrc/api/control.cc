#include "api/control.h"

#include "base/caught.h"
#include "base/error.h"
#include "opencl/discovery.h"
#include "runtime/partition.h"
#include "tuning/trial.h"

namespace clpace {
namespace {

Options options_from(const Json& object) {
  Options::Entries entries;
  for (const std::string& key : object.keys()) entries.emplace_back(key, object[key].string());
  return Options::parse(entries);
}

Json describe_devices() {
  const int best = cl::select_device("").index;
  Json list = Json::array();
  for (const cl::DeviceFacts& device : cl::devices()) {
    Json entry = device.describe();
    entry.set("default", device.index == best);
    list.push(std::move(entry));
  }
  return list;
}

// Calls about one launch of a live partition.
Json answer_for_launch(const std::string& call, const Json& request) {
  const std::shared_ptr<Plan> plan = Partition::find_plan(request["partition"].integer());
  const Task& task = plan->tasks().at(request["launch"].integer());
  const Target target = plan->backend().target();
  const std::vector<Choice> offered = choices_for(task, target);
  Json list = Json::array();
  if (call == "launch.choices") {
    for (const Choice& choice : offered)
      list.push(Json::object({{"choice", choice.name()}, {"cost", choice.cost}}));
    return list;
  }
  std::vector<Choice> named;
  for (const Json& name : request["choices"].items()) {
    const Choice* choice = find_choice(offered, name.string());
    if (choice == nullptr) fail("\"", name.string(), "\" cannot run this launch");
    named.push_back(*choice);
  }
  Trial trial(plan->backend(), task);
  if (call == "launch.sources") return trial.sources(named);
  return trial.measure(named, request["rounds"].integer());
}

Json compile(const Json& request) {
  std::vector<std::string> sources;
  for (const Json& source : request["sources"].items()) sources.push_back(source.string());
  // Opening a context costs more than building a kernel, and the tuner's workers build many.
  thread_local auto& backend = *new std::shared_ptr<Backend>();
  backend = Backend::open(options_from(request["options"]));
  backend->programs().prepare(sources);
  return {};
}

Json log_traces(const Json& request) {
  std::optional<TraceLog> next;
  if (!request["detail"].is_null()) next.emplace(request["detail"].string());
  return Partition::find_plan(request["partition"].integer())->log_traces(std::move(next));
}

Json answer(const Json& request) {
  const std::string& call = request["call"].string();
  if (call == "devices") return describe_devices();
  if (call == "reports") return Partition::reports();
  if (call == "partition_ids") return Partition::ids();
  if (call == "report") return Partition::reports(request["id"].integer());
  if (call == "check_options") return options_from(request["options"]).cache_dir;
  if (call == "select_device")
    return cl::select_device(options_from(request["options"]).device).describe();
  if (call == "tuning_file") {
    return TuningTable::file_name(cl::select_device(options_from(request["options"]).device));
  }
  if (call == "log_traces") return log_traces(request);
  if (call == "compile") return compile(request);
  if (call == "launch.choices" || call == "launch.sources" || call == "launch.measure") {
    return answer_for_launch(call, request);
  }
  if (call == "add_package_folder") {
    cl::add_package_folder(request["folder"].string());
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
      const Json parsed = Json::parse(request != nullptr ? request : "");
      reply = Json::object({{"result", clpace::answer(parsed)}}).dump();
    } catch (...) {
      reply = Json::object({{"error", clpace::caught_message()}}).dump();
    }
  } catch (...) {
    return R"({"error": "out of memory"})";
  }
  return reply.c_str();
}
