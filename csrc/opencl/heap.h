#pragma once

#include <map>
#include <optional>

#include "opencl/queue.h"

namespace clpace::cl {

// Device memory for a runtime that knows memory only by its address. OpenCL 1.2's buffers have
// none, so each is given a range of the host's addresses that can be neither read nor written.
// A heap lasts as long as the process, as the runtime's tensors may.
class Heap {
 public:
  struct Place {
    Heap* heap;
    Span span;
  };

  explicit Heap(std::shared_ptr<Context> context);
  ~Heap() = delete;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  const Context& context() const { return *context_; }
  // Throws Error if the device has no room, even without the spare blocks.
  void* allocate(size_t bytes);
  void free(void* address);

  // Nothing for the host's own memory. It takes no lock while the process has no heap.
  static std::optional<Place> find(const void* address);
  // Between any two of the host and the heaps. It waits for the copy.
  static void copy(const void* from, void* to, size_t bytes);

 private:
  struct Block;
  struct Directory;
  static Directory& directory();

  // These two need the directory's mutex.
  void* add_block(size_t bytes);
  void keep_spare_within(size_t bytes);

  std::shared_ptr<Context> context_;
  Queue queue_;
  // Freed blocks by size, since a cache that grows frees and allocates in every run.
  std::multimap<size_t, void*> spare_;
  size_t spare_bytes_ = 0;
  size_t used_bytes_ = 0;
};

}  // namespace clpace::cl
