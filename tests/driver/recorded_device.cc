// An OpenCL library that poses as the device whose facts CLPACE_TEST_FACTS names, and computes
// nothing. Under it, `clpace inspect` shows what that device would be given.
#include <cstdlib>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "opencl/api.h"

namespace {

using namespace clpace::cl;

constexpr int32_t kInvalidValue = -30;

template <typename Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// The bytes of each answer about the device or its platform.
std::map<uint32_t, std::string> read_answers() {
  const char* path = std::getenv("CLPACE_TEST_FACTS");
  const auto facts = nlohmann::json::parse(std::ifstream(path != nullptr ? path : ""));
  const auto text = [&](const char* key) { return facts.at(key).get<std::string>() + '\0'; };
  const auto small = [&](const char* key) { return bytes_of(facts.at(key).get<uint32_t>()); };
  const auto large = [&](const char* key) { return bytes_of(facts.at(key).get<uint64_t>()); };
  const auto size = [&](const char* key) { return bytes_of(facts.at(key).get<size_t>()); };
  return {{kPlatformName, text("platform")},
          {kDeviceName, text("name")},
          {kDeviceVendor, text("vendor")},
          {kDriverVersion, text("driver")},
          {kDeviceVersion, text("version")},
          {kDeviceProfile, text("profile")},
          {kDeviceExtensions, text("extensions")},
          {kDeviceVendorId, small("vendor_id")},
          {kDeviceType,
           bytes_of<uint64_t>(facts.at("type") == "cpu" ? kDeviceTypeCpu : kDeviceTypeGpu)},
          {kDeviceComputeUnits, small("compute_units")},
          {kDeviceMemorySize, large("memory_bytes")},
          {kDeviceMaxAllocation, large("max_allocation_bytes")},
          {kDeviceLocalMemorySize, large("local_memory_bytes")},
          {kDeviceLocalMemoryType, small("dedicated_local_memory")},
          {kDeviceMaxImageBuffer, size("max_image_texels")},
          {kDeviceMaxImageHeight, size("max_image_lines")},
          {kDeviceMaxParameterSize, size("max_parameter_bytes")},
          {kDeviceMaxGroupSize, size("max_group_size")},
          {kDeviceMaxItemSizes, size("max_group_size")},
          {kDeviceNativeFloatWidth, small("float_vector_width")},
          {kDeviceComputeCapabilityMajor, small("compute_capability")},
          {kDeviceSingleFpConfig,
           bytes_of<uint64_t>(facts.at("exact_division") ? kExactDivideAndSqrt : 0)},
          // It spares the mapping of pinned memory. Only where the guard finds its flags changes.
          {kDeviceHostUnifiedMemory, bytes_of(1U)},
          {kDeviceImageSupport, bytes_of(1U)},
          {kDeviceAvailable, bytes_of(1U)},
          {kDeviceCompilerAvailable, bytes_of(1U)}};
}

int32_t answer(uint32_t key, size_t room, void* value, size_t* written) {
  static const auto answers = read_answers();
  const auto found = answers.find(key);
  if (found == answers.end()) return kInvalidValue;
  if (written != nullptr) *written = found->second.size();
  if (value != nullptr) found->second.copy(static_cast<char*>(value), room);
  return 0;
}

int any_object = 0;

// Succeeds. It answers the queries above, lists one platform and one device, and makes any object.
template <const char* kName, typename Result, typename... Arguments>
Result pretend(Arguments... arguments) {
  constexpr std::string_view name = kName;
  const std::tuple all(arguments...);
  constexpr size_t last = sizeof...(Arguments) - 1;
  if constexpr (name == "clGetDeviceInfo" || name == "clGetPlatformInfo") {
    return answer(std::get<1>(all), std::get<2>(all), std::get<3>(all), std::get<4>(all));
  } else if constexpr (name == "clGetPlatformIDs" || name == "clGetDeviceIDs") {
    auto* const ids = std::get<last - 1>(all);
    if (ids != nullptr) *ids = reinterpret_cast<std::decay_t<decltype(*ids)>>(&any_object);
    if (std::get<last>(all) != nullptr) *std::get<last>(all) = 1;
    return 0;
  } else if constexpr (std::is_pointer_v<Result>) {
    return name.substr(0, 8) == "clCreate" ? reinterpret_cast<Result>(&any_object) : nullptr;
  } else {
    return 0;
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations
#define EXPORT(name, result, parameters)                                 \
  constexpr char name##_name[] = #name;                                  \
  extern "C" void* name##_resolver() {                                   \
    return reinterpret_cast<void*>(                                      \
        static_cast<decltype(Api::name)>(pretend<name##_name, result>)); \
  }                                                                      \
  extern "C"                                                             \
      __attribute__((visibility("default"), ifunc(#name "_resolver"))) result name parameters;
// NOLINTEND(bugprone-macro-parentheses)
CLPACE_CL_FUNCTIONS(EXPORT)
CLPACE_CL_OPTIONAL_FUNCTIONS(EXPORT)
