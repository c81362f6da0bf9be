// Attention for a single query, which may also extend a cache of keys and values.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/queries.h"

namespace clpace {
namespace {

struct Layout {
  int group;
  // The items that share a key, and the keys of a block that they take.
  int lanes;
  int keys;

  int planes() const { return group / lanes; }
  int block() const { return planes() * keys; }
  int own_quads(int64_t channels) const { return static_cast<int>(ceil_div(channels, 4L * lanes)); }
};

// It depends on no length, so that one kernel serves a cache as it grows. On an H200, the largest
// block that leaves each item two quads of a key was the fastest at every length.
double cost(const Queries& queries, const Layout& layout, const DeviceFacts& device) {
  constexpr double kLeastNanoseconds = 7000;
  const Layout best =
      device.type == DeviceFacts::Type::kCpu
          ? Layout{1, 1, 1}
          : Layout{512, std::clamp(static_cast<int>(queries.depth() / 8), 4, 32), 4};
  const auto distance = [](double a, double b) { return std::abs(std::log2(a / b)); };
  return kLeastNanoseconds *
         (1 + (distance(layout.group, best.group) + 1.5 * distance(layout.lanes, best.lanes) +
               distance(layout.keys, best.keys)) /
                  4);
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!task.as<op::Attention>() || !Queries(task).is_single()) return;
  const DeviceFacts& device = target.device;
  const Queries queries(task);
  const auto add = [&](const Layout& layout) {
    const int sums = 4 * layout.own_quads(queries.channels());
    const int registers = 32 + (layout.keys + 1) * (sums + 4 * layout.own_quads(queries.depth()));
    const Footprint footprint{layout.group, registers, sums};
    if (layout.group > 1 && (registers > 160 || layout.group * registers > kGroupRegisters)) return;
    choices.push_back({&variant,
                       {layout.group, layout.lanes, layout.keys},
                       cost(queries, layout, device),
                       footprint,
                       task.cache_parts.empty() && !device.family.has(Family::kPtx)});
  };
  add({1, 1, 1});
  for (const int group : {32, 64, 128, 256, 512, 1024}) {
    for (const int lanes : {4, 8, 16, 32}) {
      for (const int keys : {1, 2, 4, 8}) {
        const Layout layout{group, lanes, keys};
        const int64_t floats =
            layout.planes() * round_up(queries.channels(), 4) + int64_t{keys} * group + 4;
        if (group <= device.max_group_size && 4 * floats <= device.local_memory_bytes &&
            (lanes == 4 || int64_t{2} * lanes < queries.depth()))
          add(layout);
      }
    }
  }
}

// A quad of a key or a value, in a function of its batch, its head, its number and the channel.
std::string quad_of(Arguments& arguments, const Operand& heads, const std::string& key) {
  const std::string at = offset_of(arguments, heads.view, {"$1", "$2", key});
  return Accessor::reading(arguments, heads).quad(at, "$4");
}

// `noun` is "key" or "value", and `input` their place among the task's inputs.
void write_lines(KernelWriter& writer, const Task& task, const std::string& noun, size_t input) {
  Arguments& arguments = writer.arguments();
  const Operand& whole = task.inputs[input];
  if (task.cache_parts.empty()) {
    writer.returns("load_" + noun, quad_of(arguments, whole, "$3"));
    writer.returns(cat("copied_", noun, 's'), "0");
    writer.function("store_" + noun, "");
    return;
  }
  const Operand& past = task.cache_parts[2 * input - 2];
  const Operand& fresh = task.cache_parts[2 * input - 1];
  const std::string count = arguments.word(past.shape()[2]);
  const std::string early = quad_of(arguments, past, "$3");
  const std::string late = quad_of(arguments, fresh, cat("($3 - ", count, ')'));
  writer.function("load_" + noun,
                  cat("if ($3 < ", count, ") return ", early, ";\n  return ", late, ';'));
  writer.size(cat("copied_", noun, 's'), (fresh.tensor == whole.tensor ? past : whole).shape()[2]);
  writer.function("store_" + noun,
                  Accessor::writing(arguments, whole).store_quad("$1", "$2", "$3"));
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Layout layout{parameters[0], parameters[1], parameters[2]};
  const Queries queries(task);
  Size groups_per_stack = queries.groups_per_stack(1);
  if (!task.cache_parts.empty()) groups_per_stack += ceil_div(queries.keys(), layout.block());

  KernelWriter writer(target);
  const Grid groups = queries.write(writer, groups_per_stack);
  writer.constant("LANES", layout.lanes);
  writer.constant("OWN_KEYS", layout.keys);
  writer.constant("DEPTH_QUADS", ceil_div(queries.depth(), 4));
  writer.constant("VALUE_QUADS", ceil_div(queries.channels(), 4));
  writer.constant("EXTENDS_CACHE", !task.cache_parts.empty());
  writer.load("load_query", task.inputs[0]);
  write_lines(writer, task, "key", 1);
  write_lines(writer, task, "value", 2);
  return std::move(writer).finish("decoding.cl", layout.group, groups);
}

}  // namespace

Variant decoding_variant() { return {"decoding", {"group", "lanes", "keys"}, offer, write}; }

}  // namespace clpace
