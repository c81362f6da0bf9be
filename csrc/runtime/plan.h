#pragma once

#include <memory>
#include <mutex>

#include "graph/graph.h"
#include "runtime/dispatcher.h"
#include "runtime/executable.h"

namespace clpace {

// A graph made ready to run: its program, the executable of that, and the dispatcher that feeds it
// to the device.
class Plan {
 public:
  // Compiles, and compiles again for as long as the driver objects to a kernel that has a stand-in.
  // `origin_names` names the model's nodes, by the numbers given to Builder::set_origin.
  Plan(std::shared_ptr<Backend> backend, const Graph& graph, std::vector<std::string> origin_names);

  // One row-major host array for each input and output of the graph. Threads take turns.
  // Those of a state may be null: see State.
  void run(const void* const* inputs, void* const* outputs);
  // What the next run would start from.
  State::Values state() const;

  // Its weights are on the device, and are gone from here.
  const Program& program() const { return program_; }
  const std::vector<std::string>& origin_names() const { return origin_names_; }
  // Adds the launches, the memory and the schedule.
  void report(Json& report) const;

  // For the profiler: see Dispatcher::swap_trace_log.
  void swap_trace_log(std::optional<TraceLog>& other);

  // For the tuner: see compile.
  const std::vector<Task>& tasks() const { return tasks_; }
  Backend& backend() const { return *backend_; }

 private:
  bool build(const Graph& graph, CompileOptions& options);
  void announce_objections() const;

  std::shared_ptr<Backend> backend_;
  std::vector<std::string> origin_names_;
  Program program_;
  std::vector<Task> tasks_;
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<Dispatcher> dispatcher_;
  double compile_us_ = 0;
  int64_t runs_ = 0;
  mutable std::mutex mutex_;
};

}  // namespace clpace
