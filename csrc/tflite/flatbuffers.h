#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The little that is read from a model's own bytes. Both decline what is malformed.
namespace clpace::tflite {

// The tensors that are a subgraph's inputs and its outputs, from the model file.
std::pair<std::vector<int>, std::vector<int>> subgraph_edges(std::string_view file, int subgraph);

// The numbers and flags in a FlexBuffers map, in which custom operators keep their attributes.
std::map<std::string, double> numbers_in_map(std::string_view buffer);

}  // namespace clpace::tflite
