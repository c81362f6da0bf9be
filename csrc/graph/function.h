#pragma once

#include <cstdint>
#include <string_view>

namespace clpace {

// The elementwise functions. Activations and everything else are composed from these.
enum class Fn {
  // One operand, float or integer.
  kAbs,
  kNeg,
  kSign,
  // One float operand.
  kFloor,
  kCeil,
  kRoundHalfEven,
  kRoundHalfAway,
  kSqrt,
  kRsqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kSigmoid,
  // Two operands of one type, float or integer. As in C, integer division truncates and the
  // remainder takes the dividend's sign; both give 0 for an integer divisor of 0. Min and max
  // propagate NaN.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kRemainder,
  kMin,
  kMax,
  // Fixed-point arithmetic on two kI32 operands: a * b / 2^31 with halves rounded up, and a / 2^b
  // with halves rounded away from zero. The second needs |a| <= 2^30 and 0 <= b <= 30.
  kFixedPointProduct,
  kRoundingShift,
  // Two float operands.
  kPow,
  kAtan2,
  // Two operands of any one type, giving kBool.
  kEqual,
  kLess,
  kLessEqual,
  // On kBool.
  kNot,
  kAnd,
  kOr,
  // Operands: a kBool condition, the value where true, the value where false.
  kSelect,
  // To the result's type. Floats truncate toward zero and saturate; integers wrap.
  kCast,
};

struct Signature {
  enum class Domain { kFloat, kNumber, kInt32, kBool, kAny };

  std::string_view name;  // as in OpenCL C, where that has the function
  int arity;
  Domain domain;
  bool gives_bool = false;
  // Set for the functions of one float.
  float (*evaluate)(float) = nullptr;
};

Signature signature_of(Fn fn);

// a / 2^bits, with halves rounded up or away from zero.
int64_t shift_rounding_up(int64_t a, int bits);
int64_t shift_rounding_away(int64_t a, int bits);

}  // namespace clpace
