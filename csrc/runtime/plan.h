#pragma once

#include <memory>
#include <mutex>

#include "graph/formulas.h"
#include "graph/graph.h"
#include "runtime/dispatcher.h"
#include "runtime/executable.h"
#include "runtime/workspace.h"

namespace clpace {

// A graph made ready to run: its program, the executable of that, and the dispatcher that feeds it
// to the device.
class Plan {
 public:
  // Compiles, and compiles again for as long as the driver objects to a kernel that has a stand-in.
  // `origin_names` names the model's nodes, by the numbers given to Builder::set_origin.
  // With Options::keeps_graphs, what the graph's constants borrow must last as long as the plan.
  //
  // With a workspace, the plan is open: one of several for a graph at different sizes. It builds
  // and allocates only what the others have not, and may keep the graph in any precision. The
  // formulas are those of the graph's open sizes.
  Plan(std::shared_ptr<Backend> backend, const Graph& graph, std::vector<std::string> origin_names,
       std::shared_ptr<Workspace> workspace = nullptr,
       std::unique_ptr<Formulas> formulas = nullptr);

  bool is_open() const { return workspace_ != nullptr; }
  // The device memory that an open plan added for constants, such as a mask of its own length.
  int64_t added_bytes() const { return added_bytes_; }

  // Moves an open plan to other sizes, listed as its formulas were given them, if it holds for
  // those. It compiles nothing. The caller keeps other threads out until it has run the plan.
  bool reshape(const std::vector<int64_t>& sizes);
  // After that has failed: logs which condition the sizes broke.
  void log_refusal() const;
  // Brings a shape from the graph up to date.
  void update(Shape& shape) const { formulas_->update_all(shape); }

  // One row-major host array for each input and output of the graph. Threads take turns.
  // Those of a state may be null: see State.
  // A run that half precision spoils is repeated with a program that keeps more in fp32.
  void run(const void* const* inputs, void* const* outputs);
  // What the next run would start from.
  State::Values state() const;

  // Its weights are on the device, and are gone from here.
  Program program() const;
  const std::vector<std::string>& origin_names() const { return origin_names_; }
  // Adds the launches, the memory and the schedule.
  void report(Json& report) const;

  // For the profiler: see Dispatcher::swap_trace_log.
  void swap_trace_log(std::optional<TraceLog>& other);
  struct Label {
    std::string variant;
    std::string choice;
    std::vector<std::string> nodes;
  };
  // One for each launch.
  std::vector<Label> labels() const;

  // For the tuner: see compile.
  std::vector<Task> tasks() const;
  Backend& backend() const { return *backend_; }

 private:
  // All that is made anew when the graph is compiled again.
  struct Build {
    Program program;
    std::vector<Task> tasks;
    std::unique_ptr<Executable> executable;
    std::unique_ptr<Dispatcher> dispatcher;
    // In an open plan: that one's range of work, and the dispatchers of other ranges.
    int range = 0;
    std::map<int, std::unique_ptr<Dispatcher>> other_dispatchers;
  };

  std::mutex& mutex() const { return workspace_ ? workspace_->mutex : mutex_; }
  std::vector<std::string> kernels_to_postpone(const Graph& graph) const;
  std::unique_ptr<Build> build(const Graph& graph);
  void rebuild();
  void switch_dispatcher(int range);
  void update_descriptions() const;
  void take_up_faster_kernels();
  void dispatch(const void* const* inputs, void* const* outputs);
  bool try_to_build(const Graph& graph, Build& build);
  void announce_objections(const Build& build) const;
  void repeat_widened(void* const* outputs);
  std::string describe_alarm(const Alarm& alarm) const;
  void report_precision(Json& report) const;

  std::shared_ptr<Backend> backend_;
  std::vector<std::string> origin_names_;
  std::shared_ptr<Workspace> workspace_;
  std::unique_ptr<Formulas> formulas_;
  // Those that it was last moved to.
  std::vector<int64_t> sizes_;
  bool has_state_;
  CompileOptions options_;
  // Kept in half precision, and while faster kernels are being built.
  Graph graph_;
  bool awaits_kernels_ = false;
  // Set while the program is a draft.
  std::unique_ptr<BackgroundBuild> building_;
  // In half precision: the graph's key in the FindingsStore.
  std::string findings_key_;
  std::unique_ptr<Build> build_;
  int64_t added_bytes_ = 0;
  int repeated_runs_ = 0;
  double compile_us_ = 0;
  int64_t runs_ = 0;
  mutable std::mutex mutex_;
};

}  // namespace clpace
