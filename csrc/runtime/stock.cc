#include "runtime/stock.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace clpace {
namespace {

// Calls `allocate` with room to spare or, if the driver has none, with just the bytes wanted.
template <typename Allocate>
void grow(int64_t& bytes, int64_t wanted, int64_t lavish, int64_t limit, const Allocate& allocate) {
  constexpr int64_t kLavishFactor = 64;
  const int64_t roomy =
      std::min(std::max(bytes + bytes / 2, std::min(kLavishFactor * wanted, lavish)), limit);
  bytes = 0;
  if (roomy > wanted) {
    try {
      allocate(roomy);
      bytes = roomy;
    } catch (const Error&) {
      bytes = 0;
    }
  }
  if (bytes > 0) return;
  allocate(wanted);
  bytes = wanted;
}

}  // namespace

bool Block::reserve(const cl::Context& context, const Format& format, int64_t bytes) {
  if (object_ && bytes <= bytes_) return false;
  object_.reset();
  if (format.storage == Storage::kBuffer) {
    grow(bytes_, bytes, lavish_bytes_, context.device().max_allocation_bytes,
         [&](int64_t size) { object_ = context.buffer(size); });
    return true;
  }
  const int64_t line = image_line_bytes(format.type);
  grow(bytes_, bytes, lavish_bytes_, context.device().max_image_lines * line, [&](int64_t size) {
    object_ = context.image(kImageWidth, ceil_div(size, line), format.type == DType::kF16);
  });
  return true;
}

void Block::reserve_staging(const cl::Context& context, int64_t bytes) {
  if (staging_ && bytes <= staging_bytes_) return;
  staging_.reset();
  grow(staging_bytes_, bytes, lavish_bytes_, context.device().max_allocation_bytes,
       [&](int64_t size) { staging_ = std::make_unique<cl::PinnedMemory>(context, size); });
}

std::vector<std::shared_ptr<Block>> Stock::blocks_for(
    const std::vector<MemoryPlan::Arena>& arenas) {
  std::vector<std::shared_ptr<Block>> chosen;
  std::map<Kind, size_t> taken;
  for (const MemoryPlan::Arena& arena : arenas) {
    if (arena.role == Tensor::Role::kState || arena.role == Tensor::Role::kNextState) {
      chosen.push_back(std::make_shared<Block>());
      continue;
    }
    const Kind kind(arena.role, arena.format.storage, arena.format.type);
    std::vector<std::shared_ptr<Block>>& blocks = blocks_[kind];
    const size_t number = taken[kind]++;
    if (number == blocks.size()) blocks.push_back(std::make_shared<Block>(lavish_bytes_));
    chosen.push_back(blocks[number]);
  }
  return chosen;
}

void Stock::release_memory() {
  user = nullptr;
  for (const auto& [kind, blocks] : blocks_) {
    for (const std::shared_ptr<Block>& block : blocks) block->release();
  }
}

}  // namespace clpace
