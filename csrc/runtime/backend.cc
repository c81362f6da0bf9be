#include "runtime/backend.h"

#include <atomic>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "opencl/discovery.h"
#include "opencl/process.h"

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

// A file is named after its device and driver, so an update of the driver hides it.
std::optional<std::string> other_driver_in(const std::string& text, const DeviceFacts& device) try {
  const Json file = parse_json(text);
  if (file.at("device") != device.name || file.at("driver") == device.driver) return std::nullopt;
  return file.at("driver").dump();
} catch (const std::exception&) {
  return std::nullopt;  // it may be another device's, and is no concern of this one
}

}  // namespace

std::shared_ptr<Backend> Backend::open(const Options& options) {
  const cl::ExitDelay delay;
  const cl::Device& device = cl::select_device(options.device);
  std::shared_ptr<const Precompiled> file;
  if (!options.precompiled.empty()) {
    file = std::make_shared<Precompiled>(Archive::open(options.precompiled));
  }
  auto backend = std::make_shared<Backend>(options, device, file);
  static std::atomic<bool> warned = false;
  if (options.device.empty() && device.type != DeviceFacts::Type::kGpu &&
      options.log.shows(LogLevel::kWarning) && !warned.exchange(true)) {
    backend->log()(LogLevel::kWarning, "no OpenCL GPU was found; using the CPU driver ",
                   device.name);
  }
  backend->log()(LogLevel::kInfo, "using ", device.name, ", driver ", device.driver);
  return backend;
}

Backend::Backend(Options options, const cl::Device& device,
                 std::shared_ptr<const Precompiled> precompiled)
    : options_(std::move(options)),
      log_(options_.log),
      precompiled_(precompiled && precompiled->serves({device, options_.compiler.precision}, log_)
                       ? std::move(precompiled)
                       : nullptr),
      held_files_(std::make_shared<HeldFiles>(
          precompiled_ ? precompiled_->cache_files() : HeldFiles::Contents(), options_.recording)),
      cache_(options_.cache_dir, log_),
      context_(cl::Context::of(device, options_.hints)),
      // A cached binary has other models' kernels too, and was taken before its first launch.
      kernels_(*context_, options_.recording ? CacheFolder("") : cache_,
               precompiled_ ? precompiled_->binaries() : std::vector<cl::Binary>(), log_),
      flush_store_(backed_cache_, log_, device.identity()) {
  read_tuning_and_faults();
  if (precompiled_) follow(precompiled_->manifest());
  if (options_.recording) recording_ = std::make_unique<Recording>(*this, precompiled_.get());
}

void Backend::read_tuning_and_faults() {
  const DeviceFacts& device = this->device();
  const auto load = [&](const std::string& file, const auto& use, std::string_view command) {
    try {
      if (const auto text = cache_.read(file)) return use(*text);
    } catch (const Error& error) {
      return log_(LogLevel::kWarning, "ignoring ", cache_.path_of(file), ": ", error.what(),
                  ". Run clpace ", command, " to write it again");
    }
    for (const std::string& other : cache_.list(file.substr(0, file.find('/')), ".json")) {
      const auto driver = other_driver_in(cache_.read(other).value_or(""), device);
      if (!driver) continue;
      return log_(LogLevel::kWarning, "ignoring ", cache_.path_of(other),
                  ": it is for another driver, ", *driver, ". Run clpace ", command,
                  " for this one, and remove that file");
    }
  };
  const auto tune = [&](std::string_view text) { tuning_ = TuningTable::parse(text, device); };
  const auto avoid = [&](std::string_view text) {
    for (const std::string& name : parse_avoid_file(text, device)) {
      log_(LogLevel::kInfo, "avoiding ", name, ", which clpace doctor found wrong");
      options_.compiler.avoided.insert(name);
    }
  };
  load(TuningTable::file_name(device), tune, "tune");
  load(avoid_file_name(device), avoid, "doctor");
}

// Other tuning would ask for kernels that the file lacks. The doctor's findings always hold.
void Backend::follow(const Manifest& manifest) {
  TuningTable own = std::exchange(tuning_, manifest.tuning);
  if (options_.recording) tuning_.entries.merge(own.entries);  // for the sizes being added
  options_.expects_new_sizes |= manifest.expects_new_sizes;
  options_.compiler.restrictions = manifest.restrictions;
  options_.compiler.avoided.insert(manifest.avoided.begin(), manifest.avoided.end());
}

void Backend::admit_model(const std::function<std::string()>& digest) {
  if (precompiled_ && precompiled_->manifest().models.count(digest()) == 0) {
    fail(precompiled_->archive().title(), " is refused: it was made for another model");
  }
  if (recording_) recording_->add_model(digest());
}

bool Backend::vouches_for(const std::string& source) const {
  return precompiled_ && precompiled_->manifest().accepted.count(digest(source)) > 0;
}

std::shared_ptr<const cl::Context::ConstantBuffer> Backend::upload(const Weights& weights) {
  auto constant = context_->constant(weights.key, [&] {
    return precompiled_ ? precompiled_->content_of(weights, log_) : weights.content();
  });
  if (recording_) recording_->add_weights(weights.key, constant);
  return constant;
}

void Backend::report(Json& report) const {
  report["precompiled"] = precompiled_ != nullptr;
  report["built_from_source"] = kernels_.built_from_source();
}

}  // namespace clpace
