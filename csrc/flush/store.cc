#include "flush/store.h"

#include "base/error.h"
#include "base/hash.h"
#include "flush/documents.h"

namespace clpace {
namespace {

constexpr const char* kSubfolder = "flush";
constexpr uintmax_t kMaxBytes = uintmax_t{8} << 20U;

std::string file_name(std::string_view key, std::string_view suffix) {
  return cat(kSubfolder, '/', key, '-', suffix, ".json");
}

}  // namespace

FlushStore::FlushStore(CacheFolder cache, Log log, std::string_view device_identity)
    : cache_(std::move(cache)),
      log_(std::move(log)),
      driver_file_(file_name(digest(device_identity), "driver")) {}

template <typename Use>
bool FlushStore::load(const std::string& name, Use use) const try {
  const std::optional<std::string> text = cache_.read(name);
  if (text) use(parse_lesson(*text));
  return text.has_value();
} catch (const Error& error) {
  log_(LogLevel::kInfo, "ignoring ", cache_.path_of(name), ": ", error.what());
  return false;
}

void FlushStore::prime(Pacer& pacer, const std::string& key) {
  if (!pacer.learns()) return;
  wait_for_files();
  const std::string name = file_name(key, pacer.policy().name());
  if (load(name, [&](const Lesson& own) { pacer.resume(own); })) {
    if (cache_.is_shipped(name)) pacer.skip_check();
    return;
  }
  const std::lock_guard lock(mutex_);
  if (!latest_) load(driver_file_, [&](const Lesson& other) { latest_ = other; });
  if (latest_) pacer.inherit(*latest_);
}

void FlushStore::keep(const Pacer& pacer, const std::string& key) {
  log_(LogLevel::kInfo, "of ", pacer.kernels(), " kernels, flushing after ", pacer.schedule());
  const std::lock_guard lock(mutex_);
  latest_ = pacer.lesson();
  if (!latest_ || !cache_.keeps_writes()) return;
  writing_ = std::async([this, lesson = *latest_, name = file_name(key, pacer.policy().name()),
                         earlier = std::move(writing_)]() mutable {
    if (earlier.valid()) earlier.get();
    const std::string text = to_text(lesson);
    cache_.write(name, text);
    cache_.write(driver_file_, text);
    cache_.trim(kSubfolder, kMaxBytes);
  });
}

void FlushStore::wait_for_files() {
  std::future<void> writing;
  {
    const std::lock_guard lock(mutex_);
    writing = std::move(writing_);
  }
  if (writing.valid()) writing.wait();
}

}  // namespace clpace
