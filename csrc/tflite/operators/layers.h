#pragma once

#include "tflite/operators.h"

// What convolutions share with pools and matrix products.
namespace clpace::tflite {

Value rank4(Call& call, Value x, const char* role);
op::Window window(const params::Strides& strides, const Shape& image, int64_t height, int64_t width,
                  int dilation_height = 1, int dilation_width = 1);

// A node that sums products of its data and its weights, and then adds a bias. If it is quantized,
// the sum is one of steps.
class WeightedSum {
 public:
  WeightedSum(Call& call, int data, int bias)
      : call_(call), data_(data), bias_(bias), in_steps_(call.is_quantized({data})) {}

  Value data() const { return in_steps_ ? call_.computed_input(data_) : call_.input(data_); }
  Value weights(int output_axis) const;
  Value finish(Value sum, params::Activation activation) const;

 private:
  Call& call_;
  int data_;
  int bias_;
  bool in_steps_;
};

}  // namespace clpace::tflite
