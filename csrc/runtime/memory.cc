#include "runtime/memory.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace clpace {

Memory::Memory(const cl::Context& context, const Lowered& lowered, size_t input_count,
               size_t output_count)
    : layout_(ArenaLayout::of(lowered.storages,
                              std::min(context.device().max_allocation_bytes, kMaxElements))),
      output_count_(output_count),
      staged_(!context.device().shares_host_memory) {
  int64_t total = 0;
  for (const auto& arena : layout_.arenas) total += arena.bytes;
  require(total <= context.device().memory_bytes, "the tensors need ", total, " bytes, and ",
          context.device().name, " has ", context.device().memory_bytes);

  for (const auto& [role, bytes] : layout_.arenas) {
    Arena& arena = arenas_.emplace_back(Arena{context.buffer(bytes)});
    if (staged_ && role != Storage::Role::kScratch) {
      arena.staging = std::make_unique<cl::PinnedMemory>(context, bytes);
    }
  }
  const auto add_port = [&](std::vector<Port>& ports, size_t index, size_t storage) {
    const auto bytes = static_cast<size_t>(lowered.storages[storage].bytes);
    if (layout_.slots[storage].arena >= 0) ports.push_back({index, layout_.slots[storage], bytes});
  };
  for (size_t i = 0; i < input_count; ++i) add_port(inputs_, i, i);
  for (size_t i = 0; i < output_count; ++i) add_port(outputs_, i, input_count + i);
  if (lowered.fault_storage) {
    add_port(outputs_, output_count, *lowered.fault_storage);
    fault_ = 1;  // so that the first upload clears it
  }
}

void Memory::locate(Task& task) const {
  const auto shift = [&](Operand& operand) {
    if (operand.constant) return;
    operand.view.offset +=
        layout_.slots[operand.storage].offset / static_cast<int64_t>(size_of(operand.type));
  };
  for_each_read(task, shift);
  shift(task.output);
  if (task.fault) shift(*task.fault);
}

int64_t Memory::scratch_bytes() const {
  int64_t total = 0;
  for (const auto& [role, bytes] : layout_.arenas)
    total += role == Storage::Role::kScratch ? bytes : 0;
  return total;
}

void Memory::upload(const cl::Queue& queue, const void* const* inputs) {
  if (fault_ != 0) {
    static constexpr int32_t kClear = 0;
    const ArenaLayout::Slot& slot = outputs_.back().slot;
    queue.write(arenas_[slot.arena].buffer.get(), slot.offset, sizeof kClear, &kClear);
  }
  for (const auto& [index, slot, bytes] : inputs_) {
    const Arena& arena = arenas_[slot.arena];
    if (staged_) {
      std::memcpy(arena.staging->data() + slot.offset, inputs[index], bytes);
    } else {
      queue.write(arena.buffer.get(), slot.offset, bytes, inputs[index]);
    }
  }
  for (size_t i = 0; staged_ && i < arenas_.size(); ++i) {
    if (layout_.arenas[i].role != Storage::Role::kInput) continue;
    queue.write(arenas_[i].buffer.get(), 0, layout_.arenas[i].bytes, arenas_[i].staging->data());
  }
}

void Memory::download(const cl::Queue& queue, void* const* outputs) {
  if (!staged_) {
    for (const Port& port : outputs_) {
      queue.read(arenas_[port.slot.arena].buffer.get(), port.slot.offset, port.bytes,
                 destination(port, outputs), &port == &outputs_.back());
    }
    return;
  }
  const auto is_output = [](const auto& arena) { return arena.role == Storage::Role::kOutput; };
  auto left = std::count_if(layout_.arenas.begin(), layout_.arenas.end(), is_output);
  for (size_t i = 0; i < arenas_.size(); ++i) {
    if (!is_output(layout_.arenas[i])) continue;
    queue.read(arenas_[i].buffer.get(), 0, layout_.arenas[i].bytes, arenas_[i].staging->data(),
               --left == 0);
  }
}

void Memory::deliver(void* const* outputs) {
  if (staged_) {
    for (const Port& port : outputs_) {
      const std::byte* staged = arenas_[port.slot.arena].staging->data() + port.slot.offset;
      std::memcpy(destination(port, outputs), staged, port.bytes);
    }
  }
  if (fault_ != 0) fail("a gather index is out of range");
}

}  // namespace clpace
