#include "runtime/recording.h"

#include "base/hash.h"
#include "opencl/queue.h"
#include "runtime/backend.h"

namespace clpace {

Recording::Recording(Backend& backend, const Precompiled* earlier)
    : backend_(backend),
      earlier_(earlier),
      manifest_(earlier ? earlier->manifest() : Manifest::of(backend.target())) {
  manifest_.expects_new_sizes = backend.options().expects_new_sizes;
  // Such an entry names its program by a digest alone.
  for (const auto& entry : backend.tuning().entries) {
    if (starts_with(entry.first, "replay ")) manifest_.tuning.entries.insert(entry);
  }
}

void Recording::add_model(const std::string& digest) {
  const std::lock_guard lock(mutex_);
  manifest_.models.insert(digest);
}

void Recording::add_program(const Program& program, const CompileOptions& options) {
  const std::lock_guard lock(mutex_);
  const auto keep_tuning = [&](const std::string& signature) {
    const auto entry = backend_.tuning().entries.find(signature);
    if (entry != backend_.tuning().entries.end()) manifest_.tuning.entries.insert(*entry);
  };
  for (const Launch& launch : program.launches) {
    keep_tuning(launch.work.signature);
    for (const std::string& part : launch.work.parts) keep_tuning(part);
    if (options.repertoire == nullptr && launch.chosen_by == Launch::ChosenBy::kEstimate) {
      std::string& choice =
          manifest_.tuning.estimates.emplace(launch.work.signature, launch.choice).first->second;
      if (choice != launch.choice) choice.clear();
    }
    // Open plans follow the tuning of nearby sizes, and so ask for the kernels that are saved.
    if (manifest_.expects_new_sizes && options.repertoire != nullptr &&
        launch.chosen_by != Launch::ChosenBy::kFallback) {
      manifest_.tuning.entries.insert({launch.work.signature, {launch.choice}});
    }
  }
  for (const std::string& source : program.kernels) manifest_.accepted.insert(digest(source));
  manifest_.tuning.entries[program.storage_signature] = {
      program.storage == Storage::kImage ? "image" : "buffer"};
  manifest_.avoided.insert(options.avoided.begin(), options.avoided.end());
  for (const auto& [signature, restriction] : options.restrictions) {
    manifest_.restrictions[signature] = restriction;
  }
}

void Recording::add_weights(const std::string& key,
                            std::weak_ptr<const cl::Context::ConstantBuffer> buffer) {
  const std::lock_guard lock(mutex_);
  weights_[key] = std::move(buffer);
}

Archive::Entries Recording::entries() const {
  const cl::ExitDelay delay;
  const std::lock_guard lock(mutex_);
  Archive::Entries entries;
  if (earlier_ != nullptr) {
    const Archive& archive = earlier_->archive();
    for (const std::string& name : archive.names()) entries[name] = archive.read(name);
  }

  Manifest manifest = manifest_;
  for (const auto& [kernels, content] : backend_.kernels().binaries()) {
    const std::string key = digest(join(kernels, ""));
    entries[Manifest::kBinaryPrefix + key] = content();
    manifest.binaries[key] = kernels;
  }
  entries[Manifest::kEntry] = manifest.to_text();

  const cl::Queue queue(backend_.context());
  for (const auto& [key, place] : weights_) {
    const auto constant = place.lock();
    if (!constant) continue;
    std::string& content = entries[Manifest::kWeightsPrefix + key];
    content.resize(constant->bytes);
    queue.read(constant->buffer.get(), 0, content.size(), content.data(), /*blocking=*/true);
  }

  backend_.flush_store().wait_for_files();
  for (const auto& [name, content] : backend_.held_files().gathered()) {
    entries[Manifest::kCachePrefix + name] = content;
  }
  return entries;
}

}  // namespace clpace
