#pragma once

#include <map>
#include <string>
#include <vector>

#include "operands.h"

namespace clpace::fuzz {

// A valid node, for an operator whose operands chance would hardly fit together.
//
// An operand is `type:sizes`, a constant is `type:sizes=values`, and `-` is left out. The types are
// [f]loat32, [i]nt32, [l]ong, [b]ool, [u]int8, [c]omplex, a float [v]ariable and the model's
// [t]heme. An attribute is `name=values`. In a list, `1|2` is a choice and `n` is the node's size.
struct Recipe {
  std::string inputs;
  std::string outputs = "f";
  std::string attributes;
};

using Recipes = std::map<std::string_view, Recipe>;
const Recipes& onnx_recipes();
const Recipes& tflite_recipes();

// Follows a recipe for one node, with a slip now and then.
class Cook {
 public:
  Cook(Dice& dice, Operands& operands);

  // Nothing for one that is left out.
  std::vector<std::optional<MadeUp>> operands(const std::string& words);
  std::string choice(const std::string& options);
  std::vector<int64_t> integers(const std::string& list);
  std::vector<float> reals(const std::string& list);

 private:
  bool slips() { return dice_.one_in(care_); }
  MadeUp operand(const std::string& word);
  int64_t integer(const std::string& options);

  Dice& dice_;
  Operands& operands_;
  size_t care_;
  int64_t size_;
};

}  // namespace clpace::fuzz
