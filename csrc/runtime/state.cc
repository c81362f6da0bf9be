#include "runtime/state.h"

#include <cstring>
#include <map>

namespace clpace {

State::State(const cl::Context& context, const Program& program,
             const std::function<cl::cl_mem(int arena)>& buffer_of) {
  const MemoryPlan& layout = program.memory;
  std::map<int, size_t> copies_of_arena;
  size_t next = program.input_count;
  for (size_t input = 0; input < static_cast<size_t>(program.input_count); ++input) {
    if (!holds(program.tensors[input])) continue;
    while (!holds(program.tensors.at(next))) ++next;
    const MemoryPlan::Slot& slot = layout.slots[input];
    const auto [copies, is_new] = copies_of_arena.try_emplace(slot.arena, copies_.size());
    if (is_new) {
      const auto bytes = static_cast<size_t>(layout.arenas[slot.arena].bytes);
      copies_.push_back({buffer_of(slot.arena), buffer_of(layout.slots[next].arena), bytes});
      if (!context.device().shares_host_memory) {
        copies_.back().staging = std::make_unique<cl::PinnedMemory>(context, bytes);
      }
    }
    entries_.push_back({input, next++ - program.input_count, copies->second,
                        static_cast<size_t>(slot.offset),
                        static_cast<size_t>(program.tensors[input].bytes)});
  }
}

void State::begin_run(const cl::Queue& queue, const void* const* inputs) {
  if (is_in_next_) {
    for (const Copies& copies : copies_) queue.copy({copies.next}, {copies.current}, copies.bytes);
    is_in_next_ = false;
  }
  for (const Entry& entry : entries_) {
    if (inputs[entry.input] == nullptr) continue;
    queue.write(copies_[entry.copies].current, entry.offset, entry.bytes, inputs[entry.input]);
  }
}

void State::download(const cl::Queue& queue, void* const* outputs) const {
  for (const Entry& entry : entries_) {
    if (outputs[entry.output] == nullptr) continue;
    const Copies& copies = copies_[entry.copies];
    void* target = copies.staging ? copies.staging->data() + entry.offset : outputs[entry.output];
    queue.read(copies.next, entry.offset, entry.bytes, target, /*blocking=*/false);
  }
}

void State::commit(void* const* outputs) {
  is_in_next_ = true;
  for (const Entry& entry : entries_) {
    const Copies& copies = copies_[entry.copies];
    if (outputs[entry.output] == nullptr || !copies.staging) continue;
    std::memcpy(outputs[entry.output], copies.staging->data() + entry.offset, entry.bytes);
  }
}

State::Values State::save(const cl::Context& context) const {
  const cl::Queue queue(context);
  Values values;
  for (const Entry& entry : entries_) {
    const Copies& copies = copies_[entry.copies];
    queue.read(is_in_next_ ? copies.next : copies.current, entry.offset, entry.bytes,
               values.emplace_back(entry.bytes).data(), /*blocking=*/true);
  }
  return values;
}

}  // namespace clpace
