#include "runtime/memory.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "opencl/heap.h"

namespace clpace {

Memory::Memory(const cl::Context& context, const Program& program, Stock& stock)
    : context_(context),
      layout_(program.memory),
      arenas_(stock.blocks_for(layout_.arenas)),
      loans_(arenas_.size()),
      staged_(!context.device().shares_host_memory && !can_borrow()),
      watches_(program.watches) {
  const auto add_port = [&](std::vector<Port>& ports, size_t index, size_t tensor,
                            void* own = nullptr) {
    const auto bytes = static_cast<size_t>(program.tensors[tensor].bytes);
    if (State::holds(program.tensors[tensor])) return;
    if (layout_.slots[tensor].arena >= 0)
      ports.push_back({index, tensor, layout_.slots[tensor], layout_.place_of(tensor), bytes, own});
  };
  for (int i = 0; i < program.input_count; ++i) add_port(inputs_, i, i);
  for (int i = 0; i < program.output_count; ++i) add_port(outputs_, i, program.input_count + i);
  if (program.fault_tensor >= 0) add_port(outputs_, 0, program.fault_tensor, &fault_);
  has_fault_flag_ = program.fault_tensor >= 0;
  if (!watches_.empty()) {
    flags_.resize(program.tensors[program.guard_tensor].bytes / sizeof(Watch::Flags));
    add_port(outputs_, 0, program.guard_tensor, flags_.data());
  }
  zeros_.resize(sizeof fault_ + flags_.size() * sizeof(Watch::Flags));
  reclaim();
  state_ = State(context, program, [&](int arena) { return arenas_[arena]->object(); });
}

void Memory::reclaim() {
  reserve();
  fault_ = has_fault_flag_ ? 1 : 0;  // so that the next upload clears it
}

bool Memory::resize(const Program& program) {
  layout_ = program.memory;
  bool has_flag_moved = false;
  for (std::vector<Port>* ports : {&inputs_, &outputs_}) {
    for (Port& port : *ports) {
      const MemoryPlan::Slot place = layout_.place_of(port.tensor);
      has_flag_moved |= port.own == &fault_ && place.offset != port.place.offset;
      port.slot = layout_.slots[port.tensor];
      port.place = place;
      port.bytes = program.tensors[port.tensor].bytes;
    }
  }
  const bool has_new_objects = reserve();
  if (has_fault_flag_ && (has_flag_moved || has_new_objects)) fault_ = 1;
  return has_new_objects;
}

bool Memory::reserve() {
  bool has_new_objects = false;
  for (size_t i = 0; i < arenas_.size(); ++i) {
    const auto& [role, bytes, format, host, start] = layout_.arenas[i];
    Block& block = *arenas_[i];
    if (host < 0)
      has_new_objects |= block.reserve(context_, format, layout_.buffer_bytes(static_cast<int>(i)));
    if (staged_ && (role == Tensor::Role::kInput || role == Tensor::Role::kOutput))
      block.reserve_staging(context_, bytes);
    if (role == Tensor::Role::kInput && host >= 0) {
      // The arena starts with the flags.
      std::memset(block.staging(), 0, flags_.size() * sizeof(Watch::Flags));
      inputs_clear_flags_ = true;
    }
  }
  return has_new_objects;
}

std::optional<cl::Span> Memory::on_device(const void* address) const {
  const std::optional<cl::Heap::Place> place = cl::Heap::find(address);
  if (!place) return std::nullopt;
  if (&place->heap->context() != &context_)
    fail("a tensor is on another device, or the session has a hint, which gives it its own memory");
  return place->span;
}

void Memory::borrow(const void* const* inputs, void* const* outputs) {
  for (Port& port : inputs_) port.callers = on_device(inputs[port.index]).value_or(cl::Span{});
  for (Port& port : outputs_)
    port.callers = on_device(destination(port, outputs)).value_or(cl::Span{});
  const auto shares_buffer = [](const Port& port, const std::vector<Port>& others) {
    return std::any_of(others.begin(), others.end(), [&](const Port& other) {
      return &other != &port && other.callers.buffer == port.callers.buffer;
    });
  };
  // Kernels suppose that an output overlaps nothing, and a repeated run needs its inputs intact.
  const auto lend = [&](const Port& port, bool overlaps) {
    loans_[port.place.arena] =
        port.callers.offset == 0 && !overlaps ? port.callers.buffer : nullptr;
  };
  for (const Port& port : inputs_) lend(port, shares_buffer(port, outputs_));
  for (const Port& port : outputs_)
    lend(port, shares_buffer(port, inputs_) || shares_buffer(port, outputs_));
}

void Memory::clear_flags(const cl::Queue& queue, bool stages) const {
  for (const Port& port : outputs_) {
    if (port.own == nullptr || (port.own == &fault_ ? fault_ == 0 : stages && inputs_clear_flags_))
      continue;
    const cl::Span flags = span_of(port);
    queue.write(flags.buffer, flags.offset, port.bytes, zeros_.data());
  }
}

void Memory::upload(const cl::Queue& queue, const void* const* inputs) {
  const auto is_on_device = [&](const Port& port) { return on_device(inputs[port.index]); };
  const bool stages = staged_ && std::none_of(inputs_.begin(), inputs_.end(), is_on_device);
  state_.begin_run(queue, inputs);
  clear_flags(queue, stages);
  if (stages) return upload_staged(queue, inputs);
  for (const Port& port : inputs_) {
    if (is_borrowed(port)) continue;
    const void* input = inputs[port.index];
    const cl::Span target = span_of(port);
    if (const std::optional<cl::Span> source = on_device(input)) {
      queue.copy(*source, target, port.bytes);
    } else {
      queue.write(target.buffer, target.offset, port.bytes, input);
    }
  }
}

void Memory::upload_staged(const cl::Queue& queue, const void* const* inputs) {
  for (size_t i = 0; i < arenas_.size(); ++i) {
    const auto& [role, bytes, format, host, start] = layout_.arenas[i];
    if (role != Tensor::Role::kInput) continue;
    departures_.clear();
    for (const Port& port : inputs_) {
      if (port.slot.arena != static_cast<int>(i)) continue;
      departures_.push_back({static_cast<const std::byte*>(inputs[port.index]),
                             static_cast<size_t>(port.slot.offset), port.bytes});
    }
    send(queue, departures_, arenas_[i]->staging(), bytes,
         {arenas_[host < 0 ? i : host]->object(), static_cast<size_t>(start)});
  }
}

void Memory::download_each(const cl::Queue& queue, void* const* outputs) const {
  for (const Port& port : outputs_) {
    const bool is_last = &port == &outputs_.back();
    const cl::Span source = span_of(port);
    if (const std::optional<cl::Span> target = on_device(destination(port, outputs))) {
      if (!is_borrowed(port)) queue.copy(source, *target, port.bytes);
      if (is_last) queue.finish();
    } else {
      queue.read(source.buffer, source.offset, port.bytes, destination(port, outputs), is_last);
    }
  }
}

void Memory::download(const cl::Queue& queue, void* const* outputs) {
  const auto is_on_device = [&](const Port& port) { return on_device(destination(port, outputs)); };
  stages_outputs_ = staged_ && std::none_of(outputs_.begin(), outputs_.end(), is_on_device);
  state_.download(queue, outputs);
  if (!stages_outputs_) return download_each(queue, outputs);
  const auto is_output = [](const auto& arena) { return arena.role == Tensor::Role::kOutput; };
  auto left = std::count_if(layout_.arenas.begin(), layout_.arenas.end(), is_output);
  for (size_t i = 0; i < arenas_.size(); ++i) {
    if (!is_output(layout_.arenas[i])) continue;
    queue.read(arenas_[i]->object(), 0, layout_.arenas[i].bytes, arenas_[i]->staging(),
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

void Memory::deliver_staged(void* const* outputs) {
  for (size_t i = 0; i < arenas_.size(); ++i) {
    if (layout_.arenas[i].role != Tensor::Role::kOutput) continue;
    arrivals_.clear();
    for (const Port& port : outputs_) {
      if (port.slot.arena != static_cast<int>(i)) continue;
      arrivals_.push_back({static_cast<std::byte*>(destination(port, outputs)),
                           static_cast<size_t>(port.slot.offset), port.bytes});
    }
    hand_out(arrivals_, arenas_[i]->staging(), layout_.arenas[i].bytes);
  }
}

void Memory::deliver(void* const* outputs) {
  if (stages_outputs_) deliver_staged(outputs);
  alarms_ = alarms_of(watches_, flags_);
  if (!alarms_.empty()) return;
  if (fault_ != 0) fail("a scatter or gather index is out of range");
  state_.commit(outputs);
}

}  // namespace clpace
