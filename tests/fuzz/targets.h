// Each target gives arbitrary bytes to part of clpace, which may accept them or throw Error. Any
// other exception, like any finding of a sanitizer, is a fault.
#pragma once

#include <array>
#include <functional>
#include <set>
#include <stdexcept>
#include <string>

#include "device/facts.h"
#include "dice.h"
#include "lowering/task.h"

namespace clpace::fuzz {

// The names of the things that were accepted at least once, which show how deep a run got.
using Reached = std::set<std::string>;

struct Fuzzer {
  std::string_view name;
  void (*run)(Dice&, Reached&);
  Reached (*reachable)();
};

Fuzzer reader_fuzzer();
Fuzzer tflite_fuzzer();
Fuzzer onnx_fuzzer();

inline std::array<Fuzzer, 3> fuzzers() { return {reader_fuzzer(), tflite_fuzzer(), onnx_fuzzer()}; }

inline void ensure(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(claim);
}

const DeviceFacts& imaginary_gpu();

// Does all that a plan does short of calling a driver, and checks that no view leaves its memory.
void plan_without_device(const Graph& graph, Dice& dice);
void check_bounds(const Operand& operand, const std::vector<Tensor>& tensors);

// Compiles with all sizes of these inputs open, and checks the program at others that it holds for.
using Translate = std::function<Graph(const std::vector<Shape>&)>;
void move_to_other_sizes(const std::vector<Shape>& shapes, const Translate& translate, Dice& dice);

}  // namespace clpace::fuzz
