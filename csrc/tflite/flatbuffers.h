#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The little that is read from a model's own bytes. All decline what is malformed.
namespace clpace::tflite {

// The tensors that are a subgraph's inputs and its outputs, from the model file.
std::pair<std::vector<int>, std::vector<int>> subgraph_edges(std::string_view file, int subgraph);

// The numbers and flags in a FlexBuffers map, in which custom operators keep their attributes.
std::map<std::string, double> numbers_in_map(std::string_view buffer);
// An entry that such a map must have.
std::string text_in_map(std::string_view buffer, const std::string& name);
std::vector<int64_t> integers_in_map(std::string_view buffer, const std::string& name);

}  // namespace clpace::tflite
