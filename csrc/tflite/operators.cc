#include "tflite/operators.h"

namespace clpace::tflite {

const std::map<std::string_view, Operator>& operators() {
  static const auto table = frontend::by_name<Operator>(
      {control_operators(), convolution_operators(), detection_operators(), elementwise_operators(),
       indexing_operators(), matmul_operators(), movement_operators(), normalization_operators(),
       pooling_operators(), quantization_operators(), ranking_operators(), recurrent_operators(),
       reduction_operators(), resize_operators(), scatter_operators(), shape_operators(),
       signal_operators(), state_operators()});
  return table;
}

const Operator& find_operator(const Operation& node) {
  // Builtins are named in capitals. A custom operator named so is still not the builtin.
  const bool names_builtin =
      node.op.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos;
  const auto found = operators().find(node.op);
  require(found != operators().end() && node.is_custom != names_builtin,
          "the operator is not supported");
  const Operator& definition = found->second;
  require(node.version <= definition.newest_version, "version ", node.version,
          " is newer than the supported ", definition.newest_version);
  return definition;
}

}  // namespace clpace::tflite
