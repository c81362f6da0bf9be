#include "runtime/backend.h"

#include <atomic>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "opencl/discovery.h"

namespace clpace {
namespace {

using Names = decltype(CompileOptions::avoided);

// `clpace doctor` writes it, under the tuning file's name in a folder of its own.
std::string avoid_file_name(const DeviceFacts& device) {
  const std::string tuning = TuningTable::file_name(device);
  return "avoid" + tuning.substr(tuning.find('/'));
}

Names parse_avoid_file(std::string_view text, const DeviceFacts& device) try {
  constexpr int kFormatVersion = 1;
  const Json file = parse_json(text);
  if (file.at("format") != "clpace-avoid") fail("it is not an avoid file");
  if (file.at("version") != kFormatVersion) fail("its format version is not ", kFormatVersion);
  if (file.at("device") != device.name || file.at("driver") != device.driver) {
    fail("it is for another device or driver");
  }
  return file.at("avoided").get<Names>();
} catch (const Json::exception& error) {
  fail(error.what());
}

}  // namespace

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
  const auto load = [&](const std::string& file, const auto& use, std::string_view advice) {
    try {
      if (const auto text = cache_.read(file)) use(*text);
    } catch (const Error& error) {
      log_(LogLevel::kWarning, "ignoring ", cache_.path_of(file), ": ", error.what(), advice);
    }
  };
  const auto tune = [&](std::string_view text) { tuning_ = TuningTable::parse(text, device); };
  const auto avoid = [&](std::string_view text) {
    for (const std::string& name : parse_avoid_file(text, device)) {
      log_(LogLevel::kInfo, "avoiding ", name, ", which clpace doctor found wrong");
      options_.compiler.avoided.insert(name);
    }
  };
  load(TuningTable::file_name(device), tune, "");
  load(avoid_file_name(device), avoid, ". Run clpace doctor to write it again");
}

}  // namespace clpace
