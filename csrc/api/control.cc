#include "api/control.h"

#include "api/interface.h"
#include "base/caught.h"
#include "base/error.h"
#include "base/json.h"

namespace clpace::api {

template <typename Record, typename = typename Record::Record>
void to_json(Json& json, const Record& record) {
  Record::for_each_field([&](const char* name, auto field) { json[name] = record.*field; });
}

namespace {

Json answer_for_launch(const std::string& call, const Json& request) {
  const int partition = request.at("partition");
  const int launch = request.at("launch");
  if (call == "launch.choices") return interface().offers(partition, launch);
  const Texts choices = request.at("choices");
  if (call == "launch.sources") return interface().trial_sources(partition, launch, choices);
  Json results = interface().measure(partition, launch, choices, request.at("rounds"));
  for (Json& it : results) it.erase(it["error"].get<std::string>().empty() ? "error" : "us");
  return results;
}

Json all_reports() {
  Json reports = interface().reports(std::nullopt);
  for (Json& report : reports) {
    Json& left = report["nodes_left"];
    if (left.is_number()) left = reports[left.get<size_t>()]["nodes_left"];
  }
  return reports;
}

Json answer(const Json& request) {
  const Interface& library = interface();
  const std::string call = request.at("call");
  const auto options = [&] { return request.at("options").get<Settings>(); };
  if (call == "devices") return library.devices();
  if (call == "reports") return all_reports();
  if (call == "report") return library.reports(request.at("id").get<int>());
  if (call == "partition_ids") return library.partition_ids();
  if (call == "check_options") return library.cache_folder(options()).value_or("").string();
  if (call == "select_device") return library.devices().at(library.select_device(options()).index);
  if (call == "tuning_file") return library.tuning_file(options());
  if (call == "launch.choices" || call == "launch.sources" || call == "launch.measure") {
    return answer_for_launch(call, request);
  }
  if (call == "log_traces") {
    const Json& detail = request.at("detail");
    const auto next = detail.is_null() ? std::nullopt : std::optional(detail.get<std::string>());
    return library.log_traces(request.at("partition"), next);
  }
  if (call == "interface") {
    if (request.at("build") != CLPACE_BUILD)
      fail("libclpace.so is of another build: reinstall clpace");
    return reinterpret_cast<uintptr_t>(&library);
  }
  if (call == "compile") {
    library.build_kernels(options(), request.at("sources"));
  } else if (call == "save_precompiled") {
    library.save_precompiled(request.at("partition"), request.at("file").get<std::string>());
  } else if (call == "add_package_folder") {
    library.add_package_folder(request.at("folder").get<std::string>());
  } else {
    fail("unknown call \"", call, '"');
  }
  return {};
}

}  // namespace
}  // namespace clpace::api

const char* clpace_control(const char* request) {
  using clpace::Json;
  thread_local std::string reply;
  try {
    try {
      const Json parsed = clpace::parse_json(request != nullptr ? request : "");
      reply = clpace::dump_json({{"result", clpace::api::answer(parsed)}});
    } catch (...) {
      reply = clpace::dump_json({{"error", clpace::caught_message()}});
    }
  } catch (...) {
    return R"({"error": "out of memory"})";
  }
  return reply.c_str();
}
