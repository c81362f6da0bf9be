#include "kernels/queries.h"

#include <algorithm>

#include "base/text.h"

namespace clpace {
namespace {

using Mask = op::Attention::Mask;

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

}  // namespace

std::string offset_of(Arguments& arguments, const View& view,
                      const std::vector<std::string>& indices) {
  std::vector<std::string> terms;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Size stride = view.shape[axis] == 1 ? Size(0) : view.strides[axis];
    terms.push_back(cat(indices[axis], " * ", arguments.word(stride)));
  }
  return join(terms, " + ");
}

Grid Queries::write(KernelWriter& writer, Size groups_per_stack) const {
  const op::Attention& attention = *task_.as<op::Attention>();
  writer.constant("SHARING", sharing());
  writer.divisor("groups_per_stack", groups_per_stack);
  writer.divisor("stacks_per_batch", task_.inputs[1].shape()[1]);
  writer.size("query_count", task_.inputs[0].shape()[2]);
  auto input = task_.inputs.begin();
  for (const char* name : {"query_offset", "key_offset", "value_offset"}) {
    writer.returns(name, offset_of(writer.arguments(), (input++)->view, {"$1", "$2", "$3"}));
  }
  writer.real("scale", attention.scale);
  writer.real("hidden_score", attention.hidden_score.value_or(-INFINITY));
  writer.size("zeroes_nan", attention.zeroes_nan);
  write_masks(writer, task_);
  writer.output(task_);
  writer.function("watch_gain", writer.watcher().gain(writer.arguments(), "$1"));
  return {stacks() * groups_per_stack, 1, 1};
}

}  // namespace clpace
