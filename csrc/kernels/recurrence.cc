// The kernel that runs a recurrent layer through time.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "kernels/expression.h"
#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {
namespace {

// Room is compiled in, so it comes in few sizes.
int64_t room_for(int64_t floats) {
  int64_t room = 64;
  while (room < floats) room *= 2;
  return room;
}

// A step, cut at its products.
struct Stages {
  struct Stage {
    // The product comes first.
    std::vector<Value> values;
    int64_t depth, quads, size;

    int64_t lanes(int group) const {
      const auto worthwhile = static_cast<int64_t>(std::sqrt(static_cast<double>(depth)));
      return std::clamp<int64_t>(group / quads, 1, worthwhile);
    }
  };

  std::vector<Stage> list;
  // The values that lie in shared memory. A state and its next value have the same place.
  std::map<Value, int> vector_of;
  int vector_count = 0;

  explicit Stages(const Graph& step) : vector_count(static_cast<int>(step.outputs.size())) {
    for (int i = 0; i < vector_count; ++i)
      vector_of[step.inputs[i]] = vector_of[step.outputs[i]] = i;
    const auto users = step.users();
    for (Value value = 0; value < step.size(); ++value) {
      const Node& node = step[value];
      if (!node.op || users[value].empty()) continue;
      if (node.as<op::MatMul>()) {
        list.push_back({{}, step[node.operands[0]].shape.back(), ceil_div(node.shape.back(), 4)});
      }
      if (list.empty()) fail("a step must begin with a product");
      list.back().values.push_back(value);
      list.back().size = node.shape.back();
      for (const Value operand : node.operands) {
        const bool is_from_earlier_stage = step[operand].op && operand < list.back().values[0];
        if (is_from_earlier_stage && vector_of.count(operand) == 0)
          vector_of[operand] = vector_count++;
      }
    }
  }

  int64_t vector_room() const {
    int64_t largest = 0;
    for (const Stage& stage : list) largest = std::max(largest, stage.size);
    return room_for(largest);
  }

  // A slice of a product may begin at any float, and its last quad then reaches past the end.
  int64_t sums_room(int group) const {
    int64_t quads = group;
    for (const Stage& stage : list) quads = std::max(quads, stage.quads);
    return room_for(4 * quads) + 4;
  }
};

// The body of a function that chooses among these by its first parameter.
std::string by_number(const std::vector<std::string>& bodies) {
  std::string code;
  for (size_t i = 0; i + 1 < bodies.size(); ++i) {
    code += cat("if ($1 == ", i, ") {\n    ", bodies[i], "\n  } else ");
  }
  return cat(code, "{\n    ", bodies.back(), "\n  }");
}

// Writes the functions that differ from one kind of cell to another.
class StepWriter {
 public:
  StepWriter(const Task& task, const Stages& stages, Arguments& arguments)
      : task_(task),
        step_(*task.as<op::Recurrence>()->step),
        stages_(stages),
        arguments_(arguments) {}

  std::string first_value(size_t vector) {
    if (vector >= step_.outputs.size()) return "return 0;";
    const int64_t size = task_.inputs[vector].shape().back();
    code_ = cat("if (channel >= ", arguments_.word(size), ") return 0;\n    ");
    const std::string value = load(step_.inputs[vector], size);
    return cat(code_, "return ", value, ';');
  }

  std::string describe(const Stages::Stage& stage, int group) {
    std::string fields = cat(stages_.vector_of.at(step_[stage.values[0]].operands[0]));
    fields += ", " + arguments_.word(stage.depth);
    fields += ", " + arguments_.divisor(stage.quads);
    fields += ", " + arguments_.word(stage.lanes(group));
    return cat("return (Stage){", fields, ", ", arguments_.word(stage.size), "};");
  }

  std::string load_weights(const Stages::Stage& stage) {
    const Operand& weights = operand_of(step_[stage.values[0]].operands[1]);
    const std::string at = position(weights.view, {"direction", "row"});
    return cat("const int at = ", at, ";\n    return ",
               Accessor::reading(arguments_, weights).quad("at", "column"), ';');
  }

  std::string update(const Stages::Stage& stage) {
    code_.clear();
    names_.clear();
    std::string stores;
    for (const Value value : stage.values) {
      const bool is_read_in_slices =
          value == stage.values[0] && step_[value].shape.back() != stage.size;
      if (is_read_in_slices) continue;
      define(value, computed(step_[value], stage.size));
      if (stages_.vector_of.count(value) == 0) continue;
      stores += cat("\n    store_vector(vectors, ", stages_.vector_of.at(value),
                    ", channel, stage.size, ", names_.at(value), ");");
    }
    return code_ + stores;
  }

 private:
  const Operand& operand_of(Value input) const {
    const auto found = std::find(step_.inputs.begin(), step_.inputs.end(), input);
    return task_.inputs.at(found - step_.inputs.begin());
  }

  std::string position(const View& view, const std::vector<const char*>& coordinates) {
    std::vector<std::string> terms(coordinates.size());
    for (size_t axis = 0; axis < terms.size(); ++axis) {
      terms[axis] = cat(coordinates[axis], " * ", arguments_.word(view.strides[axis]));
    }
    return join(terms, " + ");
  }

  std::string load(Value input, int64_t size) {
    const Operand& operand = operand_of(input);
    const Shape& result = task_.output.shape();
    const View view = operand.view.broadcast_to({result[0], result[1], result[2], size});
    const std::string at = cat("at", input);
    code_ += cat("const int ", at, " = ",
                 position(view, {"now.time", "now.direction", "now.batch"}), ";\n    ");
    return Accessor::reading(arguments_, operand.viewed(view)).quad(at, "channel");
  }

  void define(Value value, const std::string& expression) {
    names_[value] = cat("value", value);
    code_ += cat("const ", computed_type(step_[value].type), "4 ", names_[value], " = ", expression,
                 ";\n    ");
  }

  // Fetches what the stage did not compute itself.
  std::string name_of(Value value, int64_t size) {
    if (names_.count(value) > 0) return names_[value];
    if (const std::optional<Constant>& scalar = step_[value].constant) {
      define(value, arguments_.scalar(*scalar));
    } else if (stages_.vector_of.count(value) > 0) {
      define(value, cat("load_vector(vectors, ", stages_.vector_of.at(value), ", channel)"));
    } else {
      define(value, load(value, size));
    }
    return names_[value];
  }

  std::string looked_up(const Node& node, const std::string& indices) {
    const Operand& table = operand_of(node.operands[0]);
    const std::string at = cat("at", names_.size(), "_in_table");
    code_ += cat("const int4 ", at, " = table_index(", indices, ", ",
                 arguments_.word(table.shape()[0]), ')');
    code_ += cat(" * ", arguments_.word(table.view.strides[0]), ";\n    ");
    const Accessor accessor = Accessor::reading(arguments_, table);
    std::vector<std::string> lanes(4);
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i] = accessor.element(cat(at, ".s", i));
    return cat('(', computed_type(node.type), "4)(", join(lanes, ", "), ')');
  }

  std::string computed(const Node& node, int64_t size) {
    if (node.as<op::MatMul>()) return "load_product(sums, stage, channel)";
    if (const auto* slice = node.as<op::Slice>()) {
      return cat("load_product(sums, stage, ", arguments_.word(slice->starts.back()),
                 " + channel)");
    }
    // Only a lookup is flattened, and it treats all elements alike.
    if (node.as<op::Reshape>()) return name_of(node.operands[0], size);
    if (node.as<op::Gather>()) return looked_up(node, name_of(node.operands[1], size));
    const auto* map = node.as<op::Elementwise>();
    if (map == nullptr) fail("a step holds a node that its kernel lacks");
    std::vector<std::string> names;
    names.reserve(node.operands.size());
    for (const Value operand : node.operands) names.push_back(name_of(operand, size));
    return expression(map->fn, step_[node.operands.back()].type, node.type, names);
  }

  const Task& task_;
  const Graph& step_;
  const Stages& stages_;
  Arguments& arguments_;
  // Of the function being written.
  std::string code_;
  std::map<Value, std::string> names_;
};

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const auto* loop = task.as<op::Recurrence>();
  if (loop == nullptr) return;
  const DeviceFacts& device = target.device;
  const Stages stages(*loop->step);
  for (const int group : {1, 8, 32, 64, 128, 256}) {
    const int64_t floats = stages.vector_count * stages.vector_room() + stages.sums_room(group);
    if (group > device.max_group_size || (group > 1 && 4 * floats > device.local_memory_bytes))
      break;
    // The loads that an item makes one after the other. On a CPU the items take turns anyway.
    double cost = std::log2(group);
    for (const Stages::Stage& stage : stages.list) {
      const int64_t lanes = stage.lanes(group);
      cost += ceil_div(lanes * stage.quads, group) * ceil_div(stage.depth, lanes) + lanes;
    }
    if (device.type == DeviceFacts::Type::kCpu) cost *= group;
    choices.push_back({&variant, {group}, cost, {group}});
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const int group = parameters[0];
  const op::Recurrence& loop = *task.as<op::Recurrence>();
  const Shape& result = task.output.shape();
  const Stages stages(*loop.step);
  KernelWriter writer(target);
  writer.constant("STAGES", static_cast<int64_t>(stages.list.size()));
  writer.constant("VECTORS", stages.vector_count);
  writer.constant("VECTOR_ROOM", stages.vector_room());
  writer.constant("SUMS_ROOM", stages.sums_room(group));
  writer.constant("KEPT", result[3]);
  writer.size("step_count", result[0]);
  writer.size("runs_backwards", loop.backwards ? 1 : 0);

  StepWriter step(task, stages, writer.arguments());
  std::vector<std::string> first_values(stages.vector_count);
  for (size_t i = 0; i < first_values.size(); ++i) first_values[i] = step.first_value(i);
  writer.function("first_value", by_number(first_values));
  const auto by_stage = [&](const char* name, const auto& body_for) {
    std::vector<std::string> bodies;
    bodies.reserve(stages.list.size());
    for (const Stages::Stage& stage : stages.list) bodies.push_back(body_for(stage));
    writer.function(name, by_number(bodies));
  };
  by_stage("stage_of", [&](const auto& stage) { return step.describe(stage, group); });
  by_stage("load_weights", [&](const auto& stage) { return step.load_weights(stage); });
  by_stage("update", [&](const auto& stage) { return step.update(stage); });
  writer.output(task);
  return std::move(writer).finish("recurrence.cl", group, {result[2], result[1], 1});
}

}  // namespace

Variant recurrence_variant() { return {"recurrence", {"group"}, offer, write}; }

}  // namespace clpace
