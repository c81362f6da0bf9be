#pragma once

#include <memory>
#include <mutex>

#include "graph/graph.h"
#include "runtime/backend.h"
#include "runtime/dispatcher.h"
#include "runtime/selector.h"
#include "runtime/step.h"

namespace clpace {

// A graph made ready to run: kernels built, memory placed, arguments bound.
class Plan {
 public:
  // `origin_names` names the model's nodes, by the numbers given to Builder::set_origin.
  Plan(std::shared_ptr<Backend> backend, const Graph& graph,
       const std::vector<std::string>& origin_names);

  // One row-major host array for each input and output of the graph. Threads take turns.
  void run(const void* const* inputs, void* const* outputs);

  // Adds the launches, the memory and the schedule.
  void report(Json& report) const;

  // For the profiler: see Dispatcher::log_traces.
  Json log_traces(std::optional<TraceLog> next);

  // For the tuner: each launch's task, without its weights, and then the alternatives: the parts
  // of each task with a feeder, and each such task that could have been made.
  const std::vector<Task>& tasks() const { return tasks_; }
  Backend& backend() const { return *backend_; }

 private:
  void list_alternatives(const Lowered& lowered);
  void bind(const std::vector<Task>& tasks, std::vector<Selection>& selections);

  std::shared_ptr<Backend> backend_;
  std::unique_ptr<Memory> memory_;
  std::vector<Task> tasks_;
  std::vector<Step> steps_;
  std::unique_ptr<Dispatcher> dispatcher_;
  Json kernels_ = Json::array();
  Json alternatives_ = Json::array();
  int64_t peak_live_bytes_ = 0;
  double compile_us_ = 0;
  mutable std::mutex mutex_;
};

}  // namespace clpace
