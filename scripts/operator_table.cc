// Writes docs/operators.md from the front ends' tables, or checks that it is current.
#include <fstream>
#include <iostream>
#include <sstream>

#include "base/text.h"
#include "ort/operators.h"
#include "tflite/operators.h"

namespace clpace {
namespace {

constexpr const char* kIntroduction = R"(# Operators

A node that is not listed here, or that falls under a limit, stays on the CPU, and `clpace run` says
why. Tensors may have up to 8 axes and 2^30 elements.

This page is generated from the code by `cmake --build build --target update_operator_table`.
)";

constexpr const char* kTfliteHeading = R"(
## TensorFlow Lite

Operands that set a shape must be known when the plan is made. [TensorFlow Lite and
LiteRT](tflite.md) covers that, element types and quantization.

| Operator | Newest version | Limits |
|---|---|---|
)";

constexpr const char* kOnnxHeading = R"(
## ONNX

The versions are the opsets that brought the oldest and the newest definition implemented. The type
is that of the first input.

| Operator | Versions | Type | Limits |
|---|---|---|---|
)";

std::string_view describe(ort::Types types) {
  return types == ort::Types::kFloat ? "float" : types == ort::Types::kNumber ? "number" : "any";
}

std::string page() {
  std::string text = cat(kIntroduction, kTfliteHeading);
  for (const auto& [name, op] : tflite::operators()) {
    text += cat("| `", name, "` | ", op.newest_version, " | ", op.limits, " |\n");
  }
  text += kOnnxHeading;
  for (const auto& [name, op] : ort::operators()) {
    const std::string versions = op.first_version == op.last_version
                                     ? cat(op.first_version)
                                     : cat(op.first_version, " to ", op.last_version);
    text += cat("| `", name, "` | ", versions, " | ", describe(op.types), " | ", op.limits, " |\n");
  }
  return text;
}

}  // namespace
}  // namespace clpace

int main(int count, char** arguments) {
  const std::string_view action = count == 3 ? arguments[1] : "";
  if (action == "write") return (std::ofstream(arguments[2]) << clpace::page()).flush() ? 0 : 1;
  if (action != "check") {
    std::cerr << "usage: operator_table write|check FILE\n";
    return 2;
  }
  std::ostringstream saved;
  saved << std::ifstream(arguments[2]).rdbuf();
  if (saved.str() == clpace::page()) return 0;
  std::cerr << arguments[2] << " is out of date: build the target update_operator_table\n";
  return 1;
}
