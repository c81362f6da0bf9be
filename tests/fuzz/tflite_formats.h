#pragma once

#include <string>
#include <vector>

#include "recipes.h"

// Writers of the two binary formats that the front end reads itself.
namespace clpace::fuzz {

// A FlexBuffers map. A value in capitals is a text, one with a comma a list, and one with a point a
// float.
std::string flexbuffer_of(const std::string& attributes, Cook& cook);

struct Edges {
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// A model file that has nothing but each subgraph's inputs and outputs.
std::string model_file_of(const std::vector<Edges>& subgraphs);

// With a few bytes changed, or cut off at either end.
std::string damaged(std::string bytes, Dice& dice);

}  // namespace clpace::fuzz
