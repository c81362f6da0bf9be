#pragma once

#include <mutex>

#include "compiler/repertoire.h"
#include "runtime/background_build.h"
#include "runtime/dispatcher.h"

namespace clpace {

// What the plans of one graph share once its sizes have begun to change: the choice of kernels, the
// weights, the OpenCL objects and the flush schedules. They take turns, by holding its mutex.
class Workspace {
 public:
  explicit Workspace(std::shared_ptr<Backend> backend);

  const std::shared_ptr<Stock>& stock() const { return stock_; }
  // Programs in one range take about the same time, and can share a dispatcher.
  static int range_of_work(const Program& program);
  // Also keeps the executable's weights on the device, for later programs with the same kernels.
  std::unique_ptr<Dispatcher> dispatcher_for(const Program& program, Executable& executable);

  // Has the repertoire's wishes built on another thread, and grants those that are ready. Returns
  // whether any is still under way.
  bool pursue_wishes();

  std::mutex mutex;
  // With the repertoire, and all that the driver and the guard have taught the plans so far.
  CompileOptions options;
  // In the FindingsStore. The first plan sets it.
  std::string findings_key;

 private:
  // The programs that launch the same kernels in the same order.
  struct Series {
    std::string key;
    std::vector<std::shared_ptr<const cl::Context::ConstantBuffer>> weights;
    // A pacer needs runs that take about the same time, so each range of work has its own.
    std::map<int, std::shared_ptr<Pace>> paces;
    std::shared_ptr<Pace> latest;
    int64_t last_use = 0;
  };

  Series& series_of(const Program& program);

  std::shared_ptr<Backend> backend_;
  Repertoire repertoire_;
  std::shared_ptr<Stock> stock_;
  std::shared_ptr<const cl::Queue> queue_;
  std::map<std::vector<const Stock::Kernel*>, Series> series_;
  int64_t uses_ = 0;
  std::vector<Repertoire::Wish> being_built_;
  std::unique_ptr<BackgroundBuild> building_;
};

}  // namespace clpace
