#include "runtime/memory.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace clpace {

Memory::Memory(const cl::Context& context, const Program& program)
    : layout_(program.memory),
      staged_(!context.device().shares_host_memory),
      watches_(program.watches) {
  for (const auto& [role, bytes, format, host, start] : layout_.arenas) {
    const int number = static_cast<int>(arenas_.size());
    Arena& arena = arenas_.emplace_back();
    if (format.storage == Storage::kImage) {
      const int64_t lines = ceil_div(bytes, image_line_bytes(format.type));
      arena.buffer = context.image(kImageWidth, lines, format.type == DType::kF16);
    } else if (host < 0) {
      arena.buffer = context.buffer(layout_.buffer_bytes(number));
    }
    if (staged_ && (role == Tensor::Role::kInput || role == Tensor::Role::kOutput)) {
      arena.staging = std::make_unique<cl::PinnedMemory>(context, bytes);
    }
    if (role == Tensor::Role::kInput && host >= 0) {
      std::memset(arena.staging->data(), 0, bytes);
      inputs_clear_flags_ = true;
    }
  }
  const auto add_port = [&](std::vector<Port>& ports, size_t index, size_t tensor,
                            void* own = nullptr) {
    const auto bytes = static_cast<size_t>(program.tensors[tensor].bytes);
    if (State::holds(program.tensors[tensor])) return;
    if (layout_.slots[tensor].arena >= 0)
      ports.push_back({index, layout_.slots[tensor], bytes, own});
  };
  for (int i = 0; i < program.input_count; ++i) add_port(inputs_, i, i);
  for (int i = 0; i < program.output_count; ++i) add_port(outputs_, i, program.input_count + i);
  state_ = State(context, program, [&](int arena) { return arenas_[arena].buffer.get(); });
  if (program.fault_tensor >= 0) {
    add_port(outputs_, 0, program.fault_tensor, &fault_);
    fault_ = 1;  // so that the first upload clears it
  }
  if (!watches_.empty()) {
    flags_.resize(program.tensors[program.guard_tensor].bytes / sizeof(Watch::Flags));
    add_port(outputs_, 0, program.guard_tensor, flags_.data());
  }
  zeros_.resize(sizeof fault_ + flags_.size() * sizeof(Watch::Flags));
}

void Memory::clear_flags(const cl::Queue& queue) const {
  for (const auto& [index, slot, bytes, own] : outputs_) {
    if (own == nullptr || (own == &fault_ ? fault_ == 0 : inputs_clear_flags_)) continue;
    queue.write(arenas_[slot.arena].buffer.get(), slot.offset, bytes, zeros_.data());
  }
}

void Memory::upload(const cl::Queue& queue, const void* const* inputs) {
  state_.begin_run(queue, inputs);
  clear_flags(queue);
  for (const auto& [index, slot, bytes, own] : inputs_) {
    const Arena& arena = arenas_[slot.arena];
    if (staged_) {
      std::memcpy(arena.staging->data() + slot.offset, inputs[index], bytes);
    } else {
      queue.write(arena.buffer.get(), slot.offset, bytes, inputs[index]);
    }
  }
  for (size_t i = 0; staged_ && i < arenas_.size(); ++i) {
    const auto& [role, bytes, format, host, start] = layout_.arenas[i];
    if (role != Tensor::Role::kInput) continue;
    queue.write(arenas_[host < 0 ? i : host].buffer.get(), start, bytes,
                arenas_[i].staging->data());
  }
}

void Memory::download(const cl::Queue& queue, void* const* outputs) {
  state_.download(queue, outputs);
  if (!staged_) {
    for (const Port& port : outputs_) {
      queue.read(arenas_[port.slot.arena].buffer.get(), port.slot.offset, port.bytes,
                 destination(port, outputs), &port == &outputs_.back());
    }
    return;
  }
  const auto is_output = [](const auto& arena) { return arena.role == Tensor::Role::kOutput; };
  auto left = std::count_if(layout_.arenas.begin(), layout_.arenas.end(), is_output);
  for (size_t i = 0; i < arenas_.size(); ++i) {
    if (!is_output(layout_.arenas[i])) continue;
    queue.read(arenas_[i].buffer.get(), 0, layout_.arenas[i].bytes, arenas_[i].staging->data(),
               --left == 0);
  }
}

std::vector<std::byte> Memory::read(const cl::Queue& queue, int tensor, size_t bytes) const {
  const MemoryPlan::Slot place = layout_.place_of(tensor);
  if (place.arena < 0) return {};
  std::vector<std::byte> content(bytes);
  queue.read(object_of(tensor), place.offset, bytes, content.data(), /*blocking=*/true);
  return content;
}

void Memory::deliver(void* const* outputs) {
  if (staged_) {
    for (const Port& port : outputs_) {
      const std::byte* staged = arenas_[port.slot.arena].staging->data() + port.slot.offset;
      std::memcpy(destination(port, outputs), staged, port.bytes);
    }
  }
  alarms_ = alarms_of(watches_, flags_);
  if (!alarms_.empty()) return;
  if (fault_ != 0) fail("a scatter or gather index is out of range");
  state_.commit(outputs);
}

}  // namespace clpace
