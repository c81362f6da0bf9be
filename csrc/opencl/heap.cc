#include "opencl/heap.h"

#include <sys/mman.h>

#include <atomic>

#include "base/error.h"
#include "opencl/process.h"

namespace clpace::cl {
namespace {

std::atomic<bool> has_heaps = false;

// Four sizes to each doubling.
size_t block_size_for(size_t bytes) {
  size_t step = 4096;
  while (8 * step < bytes) step *= 2;
  return std::max<size_t>(1, (bytes + step - 1) / step) * step;
}

struct Unmap {
  size_t bytes;
  void operator()(void* address) const { munmap(address, bytes); }
};

}  // namespace

struct Heap::Block {
  Heap* heap;
  Buffer buffer;
  std::unique_ptr<void, Unmap> addresses;

  size_t bytes() const { return addresses.get_deleter().bytes; }
};

// The blocks of all heaps, last address first. Its mutex guards the heaps too.
struct Heap::Directory {
  std::mutex mutex;
  std::map<const void*, Block, std::greater<>> blocks;
};

Heap::Directory& Heap::directory() {
  static auto& instance = *new Directory();  // tensors may be freed while the process exits
  return instance;
}

Heap::Heap(std::shared_ptr<Context> context) : context_(std::move(context)), queue_(*context_) {
  has_heaps = true;
}

void* Heap::allocate(size_t bytes) {
  require_unforked();
  const auto most = static_cast<uint64_t>(context_->device().max_allocation_bytes);
  if (bytes < most) bytes = std::min<uint64_t>(block_size_for(bytes), most);
  const std::lock_guard lock(directory().mutex);
  void* address = nullptr;
  if (const auto spare = spare_.find(bytes); spare != spare_.end()) {
    address = spare_.extract(spare).mapped();
    spare_bytes_ -= bytes;
  } else {
    try {
      address = add_block(bytes);
    } catch (const Error&) {
      keep_spare_within(0);
      address = add_block(bytes);
    }
  }
  used_bytes_ += bytes;
  return address;
}

void* Heap::add_block(size_t bytes) {
  Buffer buffer = context_->buffer(bytes);
  void* address = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) fail("the process has no addresses left for ", bytes, " bytes");
  directory().blocks.emplace(address, Block{this, std::move(buffer), {address, Unmap{bytes}}});
  return address;
}

void Heap::free(void* address) {
  if (is_forked) return;  // a lost thread may hold the mutex
  constexpr size_t kSpareBytesOfAnIdleHeap = size_t{16} << 20U;
  auto& [mutex, blocks] = directory();
  const std::lock_guard lock(mutex);
  const auto block = blocks.find(address);
  if (block == blocks.end()) return;
  const size_t bytes = spare_.emplace(block->second.bytes(), address)->first;
  used_bytes_ -= bytes;
  spare_bytes_ += bytes;
  keep_spare_within(2 * used_bytes_ + kSpareBytesOfAnIdleHeap);
}

// The smallest go first, as those are what a growing tensor has left behind.
void Heap::keep_spare_within(size_t bytes) {
  while (spare_bytes_ > bytes) {
    const auto smallest = spare_.extract(spare_.begin());
    spare_bytes_ -= smallest.key();
    directory().blocks.erase(smallest.mapped());
  }
}

std::optional<Heap::Place> Heap::find(const void* address) {
  if (!has_heaps) return std::nullopt;
  auto& [mutex, blocks] = directory();
  const std::lock_guard lock(mutex);
  const auto below = blocks.lower_bound(address);
  if (below == blocks.end()) return std::nullopt;
  const auto& [start, block] = *below;
  const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
  if (offset >= block.bytes()) return std::nullopt;
  return Place{block.heap, {block.buffer.get(), offset}};
}

void Heap::copy(const void* from, void* to, size_t bytes) {
  if (bytes == 0 || from == to) return;
  require_unforked();
  const std::optional<Place> source = find(from), target = find(to);
  if (source && target && source->heap->context_ != target->heap->context_) {
    std::vector<std::byte> on_host(bytes);
    copy(from, on_host.data(), bytes);
    copy(on_host.data(), to, bytes);
  } else if (target) {
    const Queue& queue = target->heap->queue_;
    source ? queue.copy(source->span, target->span, bytes)
           : queue.write(target->span.buffer, target->span.offset, bytes, from);
    queue.finish();
  } else if (source) {
    source->heap->queue_.read(source->span.buffer, source->span.offset, bytes, to, true);
  } else {
    fail("neither tensor is in clpace's device memory");
  }
}

}  // namespace clpace::cl
