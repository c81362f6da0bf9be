#include "runtime/backend.h"

#include <atomic>

#include "base/error.h"
#include "kernels/sources.h"
#include "opencl/discovery.h"

namespace clpace {

std::shared_ptr<Backend> Backend::open(const Options& options) {
  const cl::DeviceFacts& device = cl::select_device(options.device);
  auto backend = std::make_shared<Backend>(options, device);
  static std::atomic<bool> warned = false;
  if (options.device.empty() && device.type != cl::DeviceFacts::Type::kGpu &&
      options.log_level >= LogLevel::kWarning && !warned.exchange(true)) {
    backend->log()(LogLevel::kWarning, "no OpenCL GPU was found; using the CPU driver ",
                   device.name);
  }
  backend->log()(LogLevel::kInfo, "using ", device.name, ", driver ", device.driver);
  return backend;
}

Backend::Backend(Options options, const cl::DeviceFacts& device)
    : options_(std::move(options)),
      log_(options_.log_level),
      cache_(options_.cache_dir),
      context_(cl::Context::of(device)),
      programs_(*context_, cache_, std::string(kernel_files().at("prelude.cl"))),
      tuning_(cache_, device, log_) {}

void check_fits(const Graph& graph, const cl::DeviceFacts& device) {
  const auto users = graph.users();
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (users[value].empty()) continue;
    const auto bytes = static_cast<int64_t>(element_count(node.shape) * size_of(node.type));
    require(bytes <= device.max_allocation_bytes, "a tensor of shape ", node.shape, " needs ",
            bytes, " bytes, and ", device.name, " allocates at most ", device.max_allocation_bytes);
    require(node.type != DType::kI64 || device.long_integers, device.name,
            " has no 64-bit integers");
  }
}

}  // namespace clpace
