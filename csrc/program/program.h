#pragma once

#include <array>
#include <string>

#include "program/guard.h"
#include "program/memory_plan.h"
#include "program/weights.h"

namespace clpace {

// The memory behind one argument of a kernel.
struct Binding {
  enum class Kind { kNothing, kTensor, kWeights };

  Kind kind = Kind::kNothing;
  // In Program::tensors or Program::weights.
  int index = 0;
};

// What a launch does, whichever kernel does it.
struct Work {
  // See signature_of. With a prologue, `parts` has those of the two launches that it replaces.
  std::string signature;
  std::vector<std::string> parts;
  Size operations = 0;
  Size bytes = 0;
};

// The number of work groups along each axis.
using Grid = std::array<Size, 3>;

struct Launch {
  enum class ChosenBy { kEstimate, kTuning, kEarlierTuning, kForce, kFallback };
  // Drivers charge for each argument of each launch, so sizes travel in vectors.
  static constexpr size_t kWordsPerArgument = 16;

  // In Program::kernels.
  int kernel = 0;
  // The arguments: first the memory, then the words, of 32 bits each.
  std::vector<Binding> memory;
  std::vector<Size> words;
  int64_t group_size = 1;
  Grid groups = {1, 1, 1};
  // The launches that last wrote the tensors that this one touches.
  std::vector<int> after;

  Work work;
  // Such as "depthwise", and "depthwise group=64 columns=2".
  std::string variant;
  std::string choice;
  ChosenBy chosen_by = ChosenBy::kEstimate;
  // The fewest that its items are estimated to need.
  int registers = 0;
  // The graph's values that it computes, and the model's nodes that those stand for.
  std::vector<int> values;
  std::vector<int> origins;
};

std::string_view name_of(Launch::ChosenBy chosen_by);

// What a driver has against a launch's kernel.
struct Objection {
  enum class Kind { kFails, kGroupTooLarge, kSpills };

  Kind kind;
  int launch;
  std::string reason;
  int group_limit = 0;

  bool still_runs() const { return kind == Kind::kSpills; }
};

// A live node of the graph after the passes, for people to read.
struct Operation {
  int value = 0;
  // Such as "conv" and "3x3 stride 1x1 padded".
  std::string name;
  std::string attributes;
  DType type = DType::kF32;
  Shape shape;
  std::vector<int> operands;
  std::vector<int> origins;
  bool is_output = false;
};

// In fp16: something that is kept in fp32.
struct Widening {
  // "tensor", or "weights" for those of a product and its arithmetic.
  std::string what;
  int value = 0;
  std::string reason;
};

// Everything that it takes to run a graph on one kind of device, short of a driver.
struct Program {
  std::vector<Operation> graph;

  // They start with the graph's inputs and outputs, in order.
  std::vector<Tensor> tensors;
  int input_count = 0;
  int output_count = 0;
  // An output holding one kI32, which a launch sets to fail the run; or -1.
  int fault_tensor = -1;
  // It counts on the launches running in order.
  MemoryPlan memory;
  std::vector<Weights> weights;

  // OpenCL C. Each text compiles alone, and has one entry point, `run`.
  std::vector<std::string> kernels;
  std::vector<Launch> launches;

  // An output with a Watch::Flags for each of the watches; or -1.
  int guard_tensor = -1;
  std::vector<Watch> watches;
  std::vector<Widening> widenings;

  // Where the activations lie that could lie in either, and the key of the tuning entry for that.
  Storage storage = Storage::kBuffer;
  std::string storage_signature;

  const Operation& operation(int value) const;
};

// Gives all that a run needs of a program with open sizes the formulas' latest values.
void resize(Program& program, const Formulas& formulas);

// The graph, the tensors and the launches, one to a line.
std::string to_text(const Program& program);

// Weights count as equal if their keys are.
bool operator==(const Program& a, const Program& b);

// With the weights, a format version and a checksum.
std::string save(const Program& program);
// Throws Error unless the bytes are what `save` returned.
Program load_program(std::string_view saved);

}  // namespace clpace
