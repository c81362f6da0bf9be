// Lengths reach this kernel as arguments only. They decide neither its source nor which choice is
// best, except that a single query gets its own.
#include <algorithm>

#include "base/text.h"
#include "kernels/mixing.h"

namespace clpace {
namespace {

using Mask = op::Attention::Mask;

int64_t sharing_of(const Task& task) {
  return task.inputs[0].shape()[1] / task.inputs[1].shape()[1];
}

// The keys that an item scores at once. Each load of a query then serves them all.
int own_keys(const Mixing& mixing) {
  if (mixing.group == 1) return 8;
  return mixing.rows == 1 ? 1 : 2;
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!task.as<op::Attention>()) return;
  const DeviceFacts& device = target.device;
  const Shape& queries = task.inputs[0].shape();
  const bool is_decoding = queries[2] == 1;
  // Heads that share their keys are better off together, unless that would leave units idle.
  const bool joins_heads = sharing_of(task) >= 4 && queries[1] / 4 >= device.compute_units;
  const int best_rows = !is_decoding ? most_mixed_rows(device) : joins_heads ? 4 : 1;
  const int gpu_group = is_decoding ? 256 : 64;
  const bool is_cpu = device.type == DeviceFacts::Type::kCpu;
  const int best_group = is_cpu ? cpu_mixing_group(device) : gpu_group;

  for (const int group : {1, 8, 32, 64, 128, 256}) {
    for (const int rows : {1, 4, 8, 16}) {
      const Mixing mixing{group, rows, task.output.shape()[3]};
      if (!mixing.fits(device, round_up(queries[3], 4))) continue;
      const int sums = static_cast<int>(mixing.own_sums());
      const int registers = 16 + sums + (own_keys(mixing) + 3) * rows;
      choices.push_back({&variant,
                         {group, rows},
                         mixing.distance_from(best_group, best_rows),
                         {group, registers, sums}});
    }
  }
}

// Where an element of the view lies. Unlike Arguments::offset, it has one form at all sizes.
std::string offset_of(Arguments& arguments, const View& view,
                      const std::vector<std::string>& indices) {
  std::vector<std::string> terms;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Size stride = view.shape[axis] == 1 ? Size(0) : view.strides[axis];
    terms.push_back(cat(indices[axis], " * ", arguments.word(stride)));
  }
  return join(terms, " + ");
}

// The test by which a mask hides a key.
std::string test_of(Mask::Kind kind, const std::string& x) {
  switch (kind) {
    case Mask::Kind::kFalse:
      return x + " <= 0";
    case Mask::Kind::kAfter:
      return "$5 - $4 > " + x;
    case Mask::Kind::kBefore:
      return "$5 - $4 < " + x;
    case Mask::Kind::kFromLength:
      return "$5 >= " + x;
    default:
      return x + " != 0";
  }
}

// Whether the keys that this mask hides are sure to have no weight, whatever the others do.
bool is_final(const std::vector<Mask>& masks, size_t index) {
  constexpr float kBelowAnyScore = -1e30F;
  const Mask& mask = masks[index];
  const bool leaves_a_key =
      masks.size() == 1 && mask.kind == Mask::Kind::kAfter && !mask.has_operand && mask.offset >= 0;
  if (leaves_a_key) return mask.fill <= kBelowAnyScore;
  return mask.fill == -INFINITY &&
         std::all_of(masks.begin() + index, masks.end(),
                     [](const Mask& later) { return later.adds || later.fill == -INFINITY; });
}

void write_masks(KernelWriter& writer, const Task& task) {
  const op::Attention& attention = *task.as<op::Attention>();
  Arguments& arguments = writer.arguments();
  std::string steps;
  if (attention.cap) {
    const std::string cap = arguments.real(*attention.cap);
    steps = cat("$1 = ", cap, " * tanh($1 / ", cap, ");\n  ");
  }
  std::string first = "0";
  std::string end = arguments.word(task.inputs[1].shape()[2]);
  auto operand = task.inputs.begin() + 3;
  for (size_t i = 0; i < attention.masks.size(); ++i) {
    const Mask& mask = attention.masks[i];
    // The operand's element, as `adjusted` and as the bounds name it.
    std::string of_score = "0";
    std::string of_query = "0";
    if (mask.has_operand) {
      const View& view = operand->view;
      // Seen as a scalar, it is read in one way however its rows are aligned.
      const Accessor x = Accessor::reading(arguments, operand->viewed({{}, {}, view.offset}));
      of_score = x.element(offset_of(arguments, view, {"$2", "$3", "$4", "$5"}));
      if (mask.kind >= Mask::Kind::kAfter) {
        of_query = x.element(offset_of(arguments, view, {"$1", "$2", "$3"}));
      }
      ++operand;
    }
    if (mask.kind == Mask::Kind::kBias) {
      steps += cat("$1 += ", of_score, ";\n  ");
      continue;
    }
    const std::string offset = arguments.word(mask.offset) + " + ";
    steps += cat("if (", test_of(mask.kind, offset + of_score), ") $1 ", mask.adds ? "+= " : "= ",
                 arguments.real(mask.fill), ";\n  ");
    if (!is_final(attention.masks, i)) continue;
    const std::string bound = offset + of_query;
    if (mask.kind == Mask::Kind::kAfter) end = cat("min(", end, ", $3 + 1 + ", bound, ')');
    if (mask.kind == Mask::Kind::kFromLength) end = cat("min(", end, ", ", bound, ')');
    if (mask.kind == Mask::Kind::kBefore) first = cat("max(", first, ", $3 + ", bound, ')');
  }
  writer.function("adjusted", steps + "return $1;");
  writer.returns("first_key", first);
  writer.returns("end_key", end);
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const op::Attention& attention = *task.as<op::Attention>();
  const Mixing mixing{parameters[0], parameters[1], task.output.shape()[3]};
  const Shape& queries = task.inputs[0].shape();
  const Size stacks = task.inputs[1].shape()[1];
  const Size groups_per_stack = ceil_div(sharing_of(task) * queries[2], mixing.rows);

  KernelWriter writer(target);
  writer.constant("DEPTH_QUADS", ceil_div(queries[3], 4));
  writer.constant("OWN_KEYS", own_keys(mixing));
  writer.constant("SHARING", sharing_of(task));
  writer.divisor("groups_per_stack", groups_per_stack);
  writer.divisor("stacks_per_batch", stacks);
  writer.size("query_count", queries[2]);
  auto input = task.inputs.begin();
  for (const char* name : {"query_offset", "key_offset", "value_offset"}) {
    writer.returns(name, offset_of(writer.arguments(), (input++)->view, {"$1", "$2", "$3"}));
  }
  writer.load("load_query", task.inputs[0]);
  writer.load("load_key", task.inputs[1]);
  mixing.write(writer, task.inputs[2]);
  writer.real("scale", attention.scale);
  writer.real("hidden_score", attention.hidden_score.value_or(-INFINITY));
  writer.size("zeroes_nan", attention.zeroes_nan);
  write_masks(writer, task);
  writer.output(task);
  writer.function("watch_gain", writer.watcher().gain(writer.arguments(), "$1"));
  return std::move(writer).finish("attention.cl", mixing.group,
                                  {queries[0] * stacks * groups_per_stack, 1, 1});
}

}  // namespace

Variant attention_variant() { return {"attention", {"group", "rows"}, offer, write}; }

}  // namespace clpace
