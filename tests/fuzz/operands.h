#pragma once

#include "dice.h"
#include "graph/tensor.h"

namespace clpace::fuzz {

struct MadeUp {
  DType type;
  Shape shape;
  std::optional<Constant> contents;
  bool is_complex = false;
  bool is_variable = false;
};

uint32_t bits_of(float value);

// Makes up one model's tensors and attributes. Most follow a theme, since operands that are
// unrelated would seldom get past an operator's first check.
class Operands {
 public:
  explicit Operands(Dice& dice);

  MadeUp next();
  DType type();
  int64_t integer();
  std::vector<int64_t> integers();
  float real();
  std::vector<float> reals();
  // Those that stray from the theme.
  int64_t odd_size();
  int64_t odd_integer();
  float odd_real();
  // Nothing for a shape of many elements.
  std::optional<Constant> contents(DType type, const Shape& shape);

 private:
  bool strays() { return dice_.one_in(loyalty_); }
  DType any_type();
  MadeUp unrelated();
  int64_t size();
  int64_t list_length();

  Dice& dice_;
  size_t loyalty_;
  DType type_;
  int64_t rank_;
  int64_t size_;
  std::optional<MadeUp> last_;
};

}  // namespace clpace::fuzz
