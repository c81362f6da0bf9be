#include "api/control.h"

#include "base/error.h"
#include "opencl/discovery.h"
#include "runtime/partition.h"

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

Json answer(const Json& request) {
  const std::string& call = request["call"].string();
  if (call == "devices") return describe_devices();
  if (call == "reports") return Partition::reports();
  if (call == "partition_ids") return Partition::ids();
  if (call == "report") return Partition::reports(request["id"].integer());
  if (call == "check_options") return options_from(request["options"]).cache_dir;
  if (call == "select_device")
    return cl::select_device(options_from(request["options"]).device).describe();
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
    reply = Json::object({{"result", clpace::answer(Json::parse(request))}}).dump();
  } catch (const std::bad_alloc&) {
    return R"({"error": "out of memory"})";
  } catch (const std::exception& error) {
    reply = Json::object({{"error", error.what()}}).dump();
  }
  return reply.c_str();
}
