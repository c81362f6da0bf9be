#include "opencl/hints.h"

namespace clpace::cl {
namespace {

// Each of Qualcomm's keys is followed by its values for high, normal and low.
constexpr intptr_t kContextPerformanceHint = 0x40c2;
constexpr intptr_t kContextPriorityHint = 0x40c9;
// Its values are the bits 0, 1 and 2.
constexpr uint64_t kQueuePriority = 0x1096;

}  // namespace

std::vector<intptr_t> Hints::context_properties(const DeviceFacts& device) const {
  std::vector<intptr_t> properties;
  const auto add = [&](intptr_t key, Level level) {
    properties.insert(properties.end(), {key, key + 1 + static_cast<intptr_t>(level)});
  };
  if (device.has("cl_qcom_perf_hint")) add(kContextPerformanceHint, performance);
  if (device.has("cl_qcom_priority_hint")) add(kContextPriorityHint, priority);
  return properties;
}

std::vector<uint64_t> Hints::queue_properties(const DeviceFacts& device) const {
  const bool has_priorities =
      device.has("cl_khr_priority_hints") && device.has("cl_khr_create_command_queue");
  if (!has_priorities || priority == Level::kNormal) return {};
  return {kQueuePriority, uint64_t{1} << static_cast<unsigned>(priority)};
}

}  // namespace clpace::cl
