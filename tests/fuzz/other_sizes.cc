// A program with open sizes, moved to others, against one that is compiled for those.
#include "base/error.h"
#include "compiler/compile.h"
#include "compiler/repertoire.h"
#include "graph/formulas.h"
#include "lowering/resize.h"
#include "targets.h"

namespace clpace::fuzz {
namespace {

void check_memory(const Program& program) {
  const auto is_with = [](const Tensor& a, const Tensor& b) {
    return a.role != Tensor::Role::kScratch || b.role != Tensor::Role::kScratch ||
           (a.first_launch <= b.last_launch && b.first_launch <= a.last_launch);
  };
  for (size_t i = 0; i < program.tensors.size(); ++i) {
    const auto [arena, start] = program.memory.place_of(static_cast<int>(i));
    if (arena < 0) continue;
    const Size end = start + program.tensors[i].bytes;
    ensure(end <= program.memory.buffer_bytes(arena), "a tensor stays in its buffer");
    for (size_t k = 0; k < i; ++k) {
      const MemoryPlan::Slot other = program.memory.place_of(static_cast<int>(k));
      ensure(other.arena != arena || !is_with(program.tensors[i], program.tensors[k]) ||
                 other.offset >= end || other.offset + program.tensors[k].bytes <= start,
             "tensors that are alive together lie apart");
    }
  }
}

// Then only their arguments and grids could differ.
bool are_laid_out_alike(const Program& a, const Program& b) {
  const auto same_slot = [](const MemoryPlan::Slot& x, const MemoryPlan::Slot& y) {
    return x.arena == y.arena && x.offset == y.offset;
  };
  const auto same_node = [](const Operation& x, const Operation& y) {
    return x.name == y.name && x.operands == y.operands && x.shape == y.shape;
  };
  const auto same_key = [](const Weights& x, const Weights& y) { return x.key == y.key; };
  const auto all = [](const auto& x, const auto& y, const auto& same) {
    return std::equal(x.begin(), x.end(), y.begin(), y.end(), same);
  };
  return a.kernels == b.kernels && all(a.memory.slots, b.memory.slots, same_slot) &&
         all(a.graph, b.graph, same_node) && all(a.weights, b.weights, same_key);
}

// Equal sizes stay so, as those of a model's inputs mostly must.
std::vector<Shape> changed(std::vector<Shape> shapes, int64_t from, int64_t to) {
  for (Shape& shape : shapes) std::replace(shape.begin(), shape.end(), Size(from), Size(to));
  return shapes;
}

std::vector<int64_t> listed(const std::vector<Shape>& shapes) {
  std::vector<int64_t> numbers;
  for (const Shape& shape : shapes) {
    numbers.push_back(static_cast<int64_t>(shape.size()));
    numbers.insert(numbers.end(), shape.begin(), shape.end());
  }
  return numbers;
}

Graph translated_again(const Translate& translate, const std::vector<Shape>& shapes) try {
  return translate(shapes);
} catch (const Unsupported& reason) {
  throw std::logic_error(cat("a program holds for sizes that are declined: ", reason.what()));
}

}  // namespace

void move_to_other_sizes(const std::vector<Shape>& shapes, const Translate& translate, Dice& dice) {
  const std::vector<int64_t> numbers = listed(shapes);
  if (numbers.empty()) return;
  Repertoire repertoire;
  CompileOptions options{dice.pick({Precision::kFp32, Precision::kFp16})};
  options.repertoire = &repertoire;
  Formulas formulas;
  std::vector<Shape> open = shapes;
  for (Shape& shape : open) shape = formulas.given(shape, {}, "x");
  Graph graph = formulas.recording([&] { return translate(open); });
  std::vector<Task> tasks;
  Program program =
      formulas.recording([&] { return compile(graph, imaginary_gpu(), {}, options, &tasks); });

  for (const int64_t size : {2, 3, 4, 7, 8, 33}) {
    const std::vector<Shape> others = changed(shapes, numbers[dice.below(numbers.size())], size);
    if (others == shapes || !formulas.evaluate(listed(others))) continue;
    const Graph fresh = translated_again(translate, others);
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      Shape shape = graph[graph.outputs[i]].shape;
      formulas.update_all(shape);
      ensure(shape == fresh[fresh.outputs[i]].shape, "an output has the shape of a fresh one");
    }
    resize(program, formulas);
    for (Operation& node : program.graph) formulas.update_all(node.shape);
    check_memory(program);
    for (Task& task : tasks) {
      resize(task, formulas);
      for_each_operand(task, [&](const Operand& it) { check_bounds(it, program.tensors); });
    }
    const Program again = compile(fresh, imaginary_gpu(), {}, options);
    for (size_t i = 0; are_laid_out_alike(program, again) && i < again.launches.size(); ++i) {
      ensure(program.launches[i].groups == again.launches[i].groups, "a grid is a fresh one's");
      ensure(program.launches[i].words == again.launches[i].words, "arguments are fresh ones'");
    }
  }
}

}  // namespace clpace::fuzz
