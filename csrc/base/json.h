// Declares the type. A file that looks inside a value includes <nlohmann/json.hpp> too.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace clpace {

using Json = nlohmann::json;

// Throws Error on anything that is not JSON.
Json parse_json(std::string_view text);
// Names from models need not be valid UTF-8. Their bad bytes are replaced.
std::string dump_json(const Json& value);

}  // namespace clpace
