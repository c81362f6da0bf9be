#include "compiler/tuning_table.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"

namespace clpace {

std::string TuningTable::file_name(const DeviceFacts& device) {
  return "tuning/" + digest(cat(device.name, '\n', device.driver)) + ".json";
}

TuningTable TuningTable::parse(std::string_view text, const DeviceFacts& device) try {
  constexpr int kFormatVersion = 1;
  const Json file = parse_json(text);
  if (file.at("format") != "clpace-tuning") fail("it is not a tuning file");
  if (file.at("version") != kFormatVersion) fail("its format version is not ", kFormatVersion);
  if (file.at("device") != device.name || file.at("driver") != device.driver) {
    fail("it is for another device or driver");
  }
  TuningTable table;
  for (const auto& [signature, entry] : file.at("entries").get_ref<const Json::object_t&>()) {
    table.entries[signature] = {entry.at("choice"), entry.at("source")};
  }
  return table;
} catch (const Json::exception& error) {
  fail(error.what());
}

}  // namespace clpace
