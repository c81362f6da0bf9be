#include "runtime/backend.h"

#include <atomic>

#include "base/error.h"
#include "opencl/discovery.h"

namespace clpace {

std::shared_ptr<Backend> Backend::open(const Options& options) {
  const cl::Device& device = cl::select_device(options.device);
  auto backend = std::make_shared<Backend>(options, device);
  static std::atomic<bool> warned = false;
  if (options.device.empty() && device.type != DeviceFacts::Type::kGpu &&
      options.log_level >= LogLevel::kWarning && !warned.exchange(true)) {
    backend->log()(LogLevel::kWarning, "no OpenCL GPU was found; using the CPU driver ",
                   device.name);
  }
  backend->log()(LogLevel::kInfo, "using ", device.name, ", driver ", device.driver);
  return backend;
}

Backend::Backend(Options options, const cl::Device& device)
    : options_(std::move(options)),
      log_(options_.log_level),
      cache_(options_.cache_dir),
      context_(cl::Context::of(device, options_.hints)),
      kernels_(*context_, cache_) {
  const std::string file = TuningTable::file_name(device);
  try {
    if (const auto text = cache_.read(file)) tuning_ = TuningTable::parse(*text, device);
  } catch (const Error& error) {
    log_(LogLevel::kWarning, "ignoring ", cache_.path_of(file), ": ", error.what());
  }
}

}  // namespace clpace
