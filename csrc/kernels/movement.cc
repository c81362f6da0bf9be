// Kernels in which each result comes from one element of each operand.
#include <algorithm>

#include "base/text.h"
#include "kernels/coded_matrix.h"
#include "kernels/effort.h"
#include "kernels/expression.h"
#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {
namespace {

KernelCall finish_over_output(KernelWriter writer, const Task& task, std::string_view file,
                              int group_size) {
  writer.output(task);
  const View& out = task.output.view;
  return std::move(writer).finish_flat(file, group_size, element_count(rows_of(out).shape),
                                       channels_of(out));
}

// Follows the output's order in memory, and makes rows as long as all the operands allow.
Task with_long_rows(const Task& original) {
  const View& out = original.output.view;
  Axes order = identity_order(out.shape.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return out.strides[a].value() > out.strides[b].value(); });
  Task task = reindex_output(original, [&](const View& view) { return view.transposed(order); });

  for (Shape shape = task.output.shape(); shape.size() > 1;) {
    shape[shape.size() - 2] *= shape.back();
    shape.pop_back();
    const auto merges = [&](const Operand& operand) { return operand.view.reshaped(shape); };
    const auto& operands = task.epilogue.operands;
    if (!merges(task.output) || !std::all_of(operands.begin(), operands.end(), merges)) break;
    task =
        reindex_output(task, [&](const View& view) { return view.reshaped(shape).value_or(view); });
  }
  return task;
}

void offer_map(const Variant& variant, const Task& task, const Target& target,
               std::vector<Choice>& choices) {
  if (task.op) return;
  const int64_t quads = ceil_div(element_count(task.output.shape()), 4);
  const Effort effort = Effort::flat(quads, 1, task.epilogue.operands.size());
  offer_group_sizes({&variant, {}, effort.nanoseconds_on(target.device)}, target, choices);
}

KernelCall write_map(const Task& task, const Target& target, const Parameters& parameters) {
  return finish_over_output(KernelWriter(target), with_long_rows(task), "map.cl", parameters[0]);
}

// A view whose offset is the coordinate along one axis.
View coordinate(const Shape& shape, size_t axis) {
  View view{shape, Shape(shape.size(), 0)};
  view.strides[axis] = 1;
  return rows_of(view);
}

KernelCall write_pad(const Task& task, const Target& target, const Parameters& parameters) {
  const op::Pad& pad = *task.as<op::Pad>();
  const View& in = task.inputs[0].view;
  const Shape& out = task.output.shape();
  KernelWriter writer(target);
  Arguments& arguments = writer.arguments();
  writer.returns("load_element", writer.load("load_input", task.inputs[0]).element("$1"));
  writer.real("pad_value", pad.value);
  writer.constant("WHOLE_QUADS", task.openness == Openness::kAll
                                     ? out.back() == in.shape.back()
                                     : pad.before.back() % 4 == 0 && in.shape.back() % 4 == 0);
  writer.record("input_channels", "Channels",
                {{"before", arguments.word(pad.before.back())},
                 {"count", arguments.word(in.shape.back())},
                 {"stride", arguments.word(in.strides.back())}});

  std::string inside = "true";
  Size skipped = 0;
  for (size_t axis = 0; axis + 1 < out.size(); ++axis) {
    if (out[axis] == in.shape[axis]) continue;
    inside += " && is_within(" + arguments.offset(coordinate(out, axis), "$1");
    inside += " - " + arguments.word(pad.before[axis]);
    inside += cat(", ", arguments.word(in.shape[axis]), ')');
    skipped += pad.before[axis] * in.strides[axis];
  }
  writer.returns("has_row", inside);
  const std::string unshifted = arguments.offset(rows_of({out, in.strides}), "$1");
  writer.returns("row_offset", cat("(uint)", unshifted, " - ", arguments.low_word(skipped)));
  return finish_over_output(std::move(writer), task, "pad.cl", parameters[0]);
}

// The table's rows are the columns of a matrix, and a position in it is the number of a row.
void write_coded_table(KernelWriter& writer, const Operand& table) {
  Constant matrix = table.constant.value_or(Constant{});
  const Shape& shape = table.shape();
  matrix.view = matrix.view.transposed({1, 0}).broadcast_to({1, 1, 1, 1, shape[1], shape[0]});
  const CodedMatrix rows(writer.arguments(), matrix, table.coded_block);
  writer.function("load_input", rows.quad_of_depths("$2", "$1"));
  writer.returns("load_element", "0");
}

KernelCall write_gather(const Task& task, const Target& target, const Parameters& parameters) {
  const size_t axis = task.as<op::Gather>()->axis;
  const bool wraps = task.as<op::Gather>()->negative == op::Gather::Negative::kFromEnd;
  const Operand& data = task.inputs[0];
  const Operand& indices = task.inputs[1];
  const Shape& out = task.output.shape();
  View first_slice{out, data.view.strides};
  first_slice.strides[axis] = 0;

  KernelWriter writer(target);
  Arguments& arguments = writer.arguments();
  writer.constant("ALONG_CHANNELS", axis + 1 == out.size());
  writer.type("Element", computed_type(data.format.value_type()));
  writer.type("Index", computed_type(indices.format.type));
  writer.record(
      "gathered_axis", "Axis",
      {{"size", arguments.word(data.shape()[axis])},
       {"stride", arguments.word(data.coded_block > 0 ? Size(1) : data.view.strides[axis])},
       {"wrap", arguments.word(wraps ? data.shape()[axis] : Size(0))}});
  writer.offsets("row_offset", rows_of(first_slice));
  writer.offsets("index_number", coordinate(out, axis));
  const std::string index_offset = arguments.offset(indices.view, "$1");
  writer.returns("load_index", Accessor::reading(arguments, indices).element(index_offset));
  if (data.coded_block > 0) {
    write_coded_table(writer, data);
  } else {
    writer.returns("load_element", writer.load("load_input", data).element("$1"));
  }
  writer.function("fail_run", task.fault ? Accessor::writing(arguments, *task.fault).raise() : "");
  return finish_over_output(std::move(writer), task, "gather.cl", parameters[0]);
}

}  // namespace

Variant map_variant() { return Variant{"map", {"group"}, offer_map, write_map}.for_any_size(); }
Variant pad_variant() { return {"pad", {"group"}, offer_for<op::Pad>, write_pad}; }
Variant gather_variant() { return {"gather", {"group"}, offer_for<op::Gather>, write_gather}; }

}  // namespace clpace
