#include "program/memory_plan.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

namespace clpace {
namespace {

// A cache line on GPUs, and enough for the widest vector.
constexpr int64_t kAlignment = 128;

// The bytes of one arena that are in use during each launch. This is a segment tree over the
// launches, whose nodes merge adjacent ranges: thousands of tensors that are alive at once then
// cost little.
class Occupancy {
 public:
  explicit Occupancy(int launches) : launches_(launches) {}

  int64_t lowest_gap(const Tensor& tensor) {
    std::vector<std::pair<int64_t, int64_t>> taken;
    visit(tensor, 1, 0, launches_, [&](const Span& span, bool covered) {
      const Ranges& ranges = covered ? span.at_some_time : span.throughout;
      taken.insert(taken.end(), ranges.begin(), ranges.end());
    });
    std::sort(taken.begin(), taken.end());
    int64_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset + tensor.bytes <= start) break;
      offset = std::max(offset, end);
    }
    return offset;
  }

  void occupy(const Tensor& tensor, int64_t offset) {
    const int64_t end = round_up(offset + tensor.bytes, kAlignment);
    visit(tensor, 1, 0, launches_, [&](Span& span, bool covered) {
      add(span.at_some_time, offset, end);
      if (covered) add(span.throughout, offset, end);
    });
  }

 private:
  using Ranges = std::map<int64_t, int64_t>;  // from start to end
  struct Span {
    Ranges throughout;
    Ranges at_some_time;
  };

  static void add(Ranges& ranges, int64_t start, int64_t end) {
    auto next = ranges.upper_bound(end);
    while (next != ranges.begin() && std::prev(next)->second >= start) {
      --next;
      start = std::min(start, next->first);
      end = std::max(end, next->second);
      next = ranges.erase(next);
    }
    ranges.emplace(start, end);
  }

  // Goes down to the spans that the tensor's life covers.
  template <typename Visit>
  void visit(const Tensor& tensor, int node, int begin, int end, const Visit& use) {
    if (end <= tensor.first_launch || begin > tensor.last_launch) return;
    const bool covered = tensor.first_launch <= begin && end <= tensor.last_launch + 1;
    use(spans_[node], covered);
    if (covered) return;
    visit(tensor, 2 * node, begin, (begin + end) / 2, use);
    visit(tensor, 2 * node + 1, (begin + end) / 2, end, use);
  }

  int launches_;
  std::unordered_map<int, Span> spans_;
};

int launch_count(const std::vector<Tensor>& tensors) {
  int count = 0;
  for (const Tensor& tensor : tensors) count = std::max(count, tensor.last_launch + 1);
  return count;
}

bool can_hold(const MemoryPlan::Arena& arena, const Tensor& tensor) {
  return arena.role == tensor.role && arena.format.storage == tensor.format.storage &&
         (arena.format.storage == Storage::kBuffer || arena.format.type == tensor.format.type);
}

MemoryPlan at_present_sizes(const std::vector<Tensor>& tensors, int64_t max_arena_bytes,
                            bool separates_edges) {
  const PresentSizes present;
  using Slot = MemoryPlan::Slot;
  MemoryPlan plan{std::vector<Slot>(tensors.size()), {}, separates_edges};
  std::vector<size_t> largest_first(tensors.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](size_t a, size_t b) { return tensors[a].bytes > tensors[b].bytes; });
  const int launches = launch_count(tensors);
  std::vector<Occupancy> occupancies;
  // The images come in order of falling size. With none free, the answer is a new arena.
  const auto smallest_free_image = [&](const Tensor& tensor) {
    const int count = static_cast<int>(plan.arenas.size());
    for (int arena = count; arena-- > 0;) {
      if (can_hold(plan.arenas[arena], tensor) && occupancies[arena].lowest_gap(tensor) == 0)
        return arena;
    }
    return count;
  };

  for (const size_t index : largest_first) {
    const Tensor& tensor = tensors[index];
    const bool scratch = tensor.role == Tensor::Role::kScratch;
    const bool is_optional = scratch || tensor.role == Tensor::Role::kInput;
    if (tensor.bytes == 0 || (tensor.first_launch < 0 && is_optional)) continue;
    const bool image = tensor.format.storage == Storage::kImage;
    Slot& slot = plan.slots[index];
    for (int arena = image ? smallest_free_image(tensor) : 0; slot.arena < 0; ++arena) {
      if (arena == static_cast<int>(plan.arenas.size())) {
        plan.arenas.push_back({tensor.role, 0, image ? tensor.format : Format()});
        occupancies.emplace_back(launches);
      }
      if (!can_hold(plan.arenas[arena], tensor)) continue;
      Size& arena_bytes = plan.arenas[arena].bytes;
      const int64_t offset = scratch ? occupancies[arena].lowest_gap(tensor)
                                     : round_up(arena_bytes.value(), kAlignment);
      const bool is_full = offset + tensor.bytes > max_arena_bytes || (separates_edges && !scratch);
      if (!image && arena_bytes > 0 && is_full) continue;
      slot = {arena, offset};
      arena_bytes = std::max(arena_bytes, offset + tensor.bytes);
    }
    if (scratch) occupancies[slot.arena].occupy(tensor, slot.offset);
  }
  return plan;
}

// Makes the offsets formulas, by stacking the tensors again in their present order. Each then lies
// on all those below it that are alive with it, however they grow.
void stack_up(MemoryPlan& plan, const std::vector<Tensor>& tensors) {
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  // Inputs and outputs of fixed size go first, and so never move.
  const auto height = [&](size_t i) {
    const bool moves = tensors[i].role != Tensor::Role::kScratch && tensors[i].bytes.is_open();
    return std::pair(moves, plan.slots[i].offset.value());
  };
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return height(a) < height(b); });

  // For each arena and launch, in units of the alignment.
  std::vector<Shape> tops(plan.arenas.size(), Shape(launch_count(tensors) + 1, 0));
  for (MemoryPlan::Arena& arena : plan.arenas) arena.bytes = 0;
  for (const size_t index : order) {
    const Tensor& tensor = tensors[index];
    MemoryPlan::Slot& slot = plan.slots[index];
    if (slot.arena < 0) continue;
    const bool is_scratch = tensor.role == Tensor::Role::kScratch;
    if (tensor.format.storage == Storage::kBuffer) {
      const auto first = tops[slot.arena].begin() + (is_scratch ? tensor.first_launch : 0);
      const auto end = tops[slot.arena].begin() + (is_scratch ? tensor.last_launch : 0) + 1;
      Size floor = *first;
      for (auto top = first + 1; top != end; ++top) {
        if (top->identity() != top[-1].identity()) floor = larger(floor, *top);
      }
      slot.offset = floor * kAlignment;
      std::fill(first, end, floor + ceil_div(tensor.bytes, kAlignment));
    }
    Size& bytes = plan.arenas[slot.arena].bytes;
    bytes = is_scratch ? larger(bytes, slot.offset + tensor.bytes) : slot.offset + tensor.bytes;
  }
}

}  // namespace

MemoryPlan MemoryPlan::of(const std::vector<Tensor>& tensors, int64_t max_arena_bytes,
                          bool separates_edges) {
  MemoryPlan plan = at_present_sizes(tensors, max_arena_bytes, separates_edges);
  const auto is_open = [](const Tensor& tensor) { return tensor.bytes.is_open(); };
  if (std::none_of(tensors.begin(), tensors.end(), is_open)) return plan;
  MemoryPlan present = plan;
  stack_up(plan, tensors);
  for (const Arena& arena : plan.arenas) {
    if (arena.bytes <= max_arena_bytes) continue;
    // So close to the limit, no other size is worth the risk.
    for (const Tensor& tensor : tensors) keep_answer(tensor.bytes == tensor.bytes.value());
    return present;
  }
  return plan;
}

void MemoryPlan::add_guard(int64_t bytes, int64_t max_arena_bytes) {
  auto arena = std::find_if(arenas.begin(), arenas.end(), [&](const Arena& it) {
    return it.role == Tensor::Role::kOutput && !has_separate_edges &&
           it.bytes + kAlignment + bytes <= max_arena_bytes;
  });
  if (arena == arenas.end()) arena = arenas.insert(arena, {Tensor::Role::kOutput});
  slots.push_back({static_cast<int>(arena - arenas.begin()), round_up(arena->bytes, kAlignment)});
  arena->bytes = slots.back().offset + bytes;
}

void MemoryPlan::gather_round_guard(int64_t max_arena_bytes) {
  const auto [host, flags] = slots.back();
  Size end = arenas[host].bytes;
  for (const Tensor::Role role : {Tensor::Role::kInput, Tensor::Role::kScratch}) {
    if (role == Tensor::Role::kInput && has_separate_edges) continue;
    const auto guest = std::find_if(arenas.begin(), arenas.end(), [&](const Arena& it) {
      return it.role == role && it.format.storage == Storage::kBuffer;
    });
    const Size start = round_up(end, kAlignment);
    if (guest == arenas.end() || start + guest->bytes > max_arena_bytes) continue;
    end = start + guest->bytes;
    guest->host = host;
    guest->start = role == Tensor::Role::kInput ? flags : start;
    guest->bytes = end - guest->start;
    for (Slot& slot : slots) {
      if (slot.arena == guest - arenas.begin()) slot.offset += start - guest->start;
    }
  }
}

MemoryPlan::Slot MemoryPlan::place_of(int tensor) const {
  const Slot& slot = slots[tensor];
  if (slot.arena < 0 || arenas[slot.arena].host < 0) return slot;
  return {arenas[slot.arena].host, arenas[slot.arena].start + slot.offset};
}

Size MemoryPlan::buffer_bytes(int arena) const {
  Size bytes = arenas[arena].bytes;
  for (const Arena& guest : arenas) {
    if (guest.host == arena) bytes = larger(bytes, guest.start + guest.bytes);
  }
  return bytes;
}

int64_t MemoryPlan::scratch_bytes() const {
  int64_t total = 0;
  for (const Arena& arena : arenas) {
    if (arena.role == Tensor::Role::kScratch) total += arena.bytes;
  }
  return total;
}

int64_t peak_live_bytes(const std::vector<Tensor>& tensors) {
  std::vector<int64_t> live(launch_count(tensors) + 1);
  for (const Tensor& tensor : tensors) {
    if (tensor.role != Tensor::Role::kScratch || tensor.first_launch < 0) continue;
    live[tensor.first_launch] += tensor.bytes;
    live[tensor.last_launch + 1] -= tensor.bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return *std::max_element(live.begin(), live.end());
}

}  // namespace clpace
