#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <vector>

#include "opencl/handle.h"

namespace clpace::cl {

// A program in the driver's own form, and the names of its kernels.
struct Binary {
  std::vector<std::string> kernels;
  std::function<std::string()> content;
};

// The programs of a precompiled file. A driver takes about as long to load them as clpace takes to
// plan the model, so another thread starts on them at once.
class ShippedPrograms {
 public:
  using Shared = std::shared_ptr<ProgramObject>;
  // Throws Error.
  using Load = std::function<Shared(const Binary&)>;

  ShippedPrograms(std::vector<Binary> binaries, Load load);
  ~ShippedPrograms();
  ShippedPrograms(const ShippedPrograms&) = delete;
  ShippedPrograms& operator=(const ShippedPrograms&) = delete;

  // Null if there is none. For one that did not load, throws Error the first time.
  Shared with_kernel(const std::string& name);

 private:
  struct Entry {
    Binary binary;
    std::mutex mutex;
    bool is_tried = false;
    Shared program;
    std::string failure;
  };

  // With the entry's mutex.
  void try_once(Entry& entry) const;

  Load load_;
  std::deque<Entry> entries_;
  std::map<std::string, Entry*> by_kernel_;
  std::atomic<bool> is_ending_ = false;
  std::unique_ptr<std::future<void>> loading_;
};

}  // namespace clpace::cl
