#include "ort/profiler.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/stopwatch.h"
#include "ort/api.h"

namespace clpace::ort {
namespace {

// ONNX Runtime keeps no more events of its own.
constexpr size_t kMostEvents = 1'000'000;

struct KernelEvent {
  Plan::Label label;
  double start_us;  // on the monotonic clock
  double us;
};

class Profiler;

// Those that are in the middle of an event on this thread.
std::vector<Profiler*>& open_profilers() {
  thread_local std::vector<Profiler*> profilers;
  return profilers;
}

// Some releases of ONNX Runtime escape a name for their JSON, and some paste it in as it is.
std::string plain(std::string name) {
  const auto needs_escape = [](unsigned char c) { return c == '"' || c == '\\' || c < ' '; };
  std::replace_if(name.begin(), name.end(), needs_escape, '_');
  return name;
}

class Profiler : public abi::Profiler {
 public:
  Profiler() {
    Release = [](abi::Profiler* self) {
      static_cast<Profiler*>(self)->close();
      delete static_cast<Profiler*>(self);
    };
    StartProfiling = [](abi::Profiler* self, int64_t elapsed_ns) -> OrtStatus* {
      static_cast<Profiler*>(self)->origin_us_ = Stopwatch().lap_start_us() - elapsed_ns / 1e3;
      return nullptr;
    };
    StartEvent = [](abi::Profiler* self, uint64_t) {
      return guarded([&] { static_cast<Profiler*>(self)->open(); });
    };
    StopEvent = [](abi::Profiler* self, uint64_t, const OrtProfilingEvent*) -> OrtStatus* {
      static_cast<Profiler*>(self)->close();
      return nullptr;
    };
    EndProfiling = [](abi::Profiler* self, OrtProfilingEventsContainer* profile) {
      return guarded([&] { static_cast<Profiler*>(self)->hand_over(profile); });
    };
  }

  void add(const std::vector<KernelEvent>& events) {
    const std::lock_guard lock(mutex_);
    if (events_.size() < kMostEvents) events_.insert(events_.end(), events.begin(), events.end());
  }

 private:
  // Events nest, and a node's is the innermost.
  void open() {
    close();
    open_profilers().push_back(this);
  }

  void close() {
    std::vector<Profiler*>& all = open_profilers();
    all.erase(std::remove(all.begin(), all.end(), this), all.end());
  }

  void hand_over(OrtProfilingEventsContainer* profile) {
    const std::lock_guard lock(mutex_);
    const ProfilingApi functions = load_profiling_api();
    for (const auto& [label, start_us, us] : std::exchange(events_, {})) {
      const std::string nodes = plain(join(label.nodes, ", "));
      const std::array keys = {"choice", "nodes"};
      const std::array values = {label.choice.c_str(), nodes.c_str()};
      OrtProfilingEvent* event = nullptr;
      check(functions.CreateProfilingEvent(abi::kKernelEvent, -1, -1, label.variant.c_str(),
                                           std::llround(start_us - origin_us_), std::llround(us),
                                           keys.data(), values.data(), keys.size(), &event));
      const Owned<OrtProfilingEvent> owned(event, functions.ReleaseProfilingEvent);
      check(functions.ProfilingEventsContainer_AddEvents(profile, &event, 1));
    }
  }

  double origin_us_ = 0;
  std::mutex mutex_;
  std::vector<KernelEvent> events_;
};

}  // namespace

void offer_profiler(abi::Provider& provider) {
  provider.ort_version_supported = abi::kProfilerVersion;
  provider.CreateProfiler = [](abi::Provider*, abi::Profiler** profiler) {
    return guarded([&] { *profiler = new Profiler(); });
  };
}

void forget_open_events() { open_profilers().clear(); }

bool is_profiled() { return !open_profilers().empty(); }

void profile(Plan& plan, const std::function<void()>& run) {
  std::optional<TraceLog> log(std::in_place, "events");
  plan.swap_trace_log(log);
  try {
    run();
  } catch (...) {
    plan.swap_trace_log(log);
    throw;
  }
  plan.swap_trace_log(log);
  if (!log || log->runs().empty()) return;

  const auto& [start_us, trace, stamps] = log->runs().back();
  const std::vector<Plan::Label> labels = plan.labels();
  std::vector<KernelEvent> events;
  for (size_t i = 0; i < std::min(stamps.size(), labels.size()); ++i) {
    // The two clocks meet where the first kernel is enqueued.
    const double since_first = stamps[i].start - stamps[0].queued;
    events.push_back(
        {labels[i], start_us + trace.upload_us + since_first, stamps[i].end - stamps[i].start});
  }
  for (Profiler* profiler : open_profilers()) profiler->add(events);
}

}  // namespace clpace::ort
