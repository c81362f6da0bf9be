#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

std::map<std::string_view, Operator> operators_by_name() {
  std::map<std::string_view, Operator> all;
  for (const Operators& family :
       {convolution_operators(), elementwise_operators(), indexing_operators(),
        movement_operators(), reduction_operators(), resize_operators(), shape_operators()}) {
    for (const Operator& entry : family) all.emplace(entry.name, entry);
  }
  return all;
}

// Builtins are named in capitals. A custom operator named so is still not the builtin.
bool names_builtin(std::string_view name) {
  return name.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos;
}

}  // namespace

const std::map<std::string_view, Operator>& operators() {
  static const auto all = operators_by_name();
  return all;
}

const Operator& find_operator(const Operation& node) {
  const auto found = operators().find(node.op);
  require(found != operators().end() && node.is_custom != names_builtin(node.op),
          "the operator is not supported");
  const Operator& definition = found->second;
  require(node.version <= definition.newest_version, "version ", node.version,
          " is newer than the supported ", definition.newest_version);
  return definition;
}

}  // namespace clpace::tflite
