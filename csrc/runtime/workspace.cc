#include "runtime/workspace.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/hash.h"

namespace clpace {
namespace {

// Most graphs have two or three. One with a launch for each step has one for each length.
constexpr size_t kMostSeries = 16;

// A cache starts short, and on a discrete GPU each new buffer stalls a run for milliseconds.
int64_t lavish_bytes_on(const DeviceFacts& device) {
  constexpr int64_t kMost = uint64_t{16} << 20U;
  return device.shares_host_memory ? 0 : std::min(kMost, device.memory_bytes / 512);
}

}  // namespace

// Two to each doubling.
int Workspace::range_of_work(const Program& program) {
  double work = 1;
  for (const Launch& launch : program.launches)
    work += launch.work.operations.value() + launch.work.bytes.value();
  return std::ilogb(work * work);
}

Workspace::Workspace(std::shared_ptr<Backend> backend)
    : options(backend->options().compiler),
      backend_(std::move(backend)),
      stock_(std::make_shared<Stock>(lavish_bytes_on(backend_->device()))),
      queue_(std::make_shared<cl::Queue>(backend_->context())) {
  options.repertoire = &repertoire_;
}

Workspace::Series& Workspace::series_of(const Program& program) {
  std::vector<const Stock::Kernel*> kernels;
  std::vector<const Stock::Kernel*> order;
  kernels.reserve(program.kernels.size());
  order.reserve(program.launches.size());
  for (const std::string& source : program.kernels) kernels.push_back(&stock_->kernel(source));
  for (const Launch& launch : program.launches) order.push_back(kernels[launch.kernel]);
  Series& series = series_[order];
  series.last_use = ++uses_;
  if (series_.size() > kMostSeries) {
    series_.erase(std::min_element(series_.begin(), series_.end(), [](auto& a, auto& b) {
      return a.second.last_use < b.second.last_use;
    }));
  }
  if (series.key.empty()) {
    std::string text = backend_->device().identity();
    for (const std::string& source : program.kernels) text += digest(source);
    for (const Launch& launch : program.launches) text += cat(' ', launch.kernel);
    series.key = digest(text);
  }
  return series;
}

std::unique_ptr<Dispatcher> Workspace::dispatcher_for(const Program& program,
                                                      Executable& executable) {
  Series& series = series_of(program);
  series.weights = executable.weights();
  const int range = range_of_work(program);
  std::shared_ptr<Pace>& pace = series.paces[range];
  if (!pace) {
    pace = std::make_shared<Pace>(*backend_, digest(cat(series.key, range)),
                                  static_cast<int>(program.launches.size()),
                                  series.latest ? series.latest->pacer.schedule() : Schedule());
  }
  series.latest = pace;
  return std::make_unique<Dispatcher>(*backend_, executable, pace, queue_);
}

bool Workspace::pursue_wishes() {
  if (building_) {
    if (!building_->is_over()) return true;
    if (std::exchange(building_, nullptr)->has_succeeded()) {
      for (const Repertoire::Wish& wish : being_built_) wish.grant();
    }
  }
  if (repertoire_.wishes.empty()) return false;
  being_built_ = std::exchange(repertoire_.wishes, {});
  std::vector<std::string> sources;
  sources.reserve(being_built_.size());
  for (Repertoire::Wish& wish : being_built_) sources.push_back(std::move(wish.source));
  building_ = std::make_unique<BackgroundBuild>(*backend_, std::move(sources));
  return true;
}

}  // namespace clpace
