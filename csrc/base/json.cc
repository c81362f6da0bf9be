#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace clpace {

Json parse_json(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail("not JSON (if an editor changed its encoding, save it as UTF-8): ", error.what());
  }
}

std::string dump_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace clpace
