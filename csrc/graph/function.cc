#include "graph/function.h"

#include <cmath>

#include "base/error.h"

namespace clpace {

Signature signature_of(Fn fn) {
  using Domain = Signature::Domain;
  const auto math = [](std::string_view name, float (*evaluate)(float)) {
    return Signature{name, 1, Domain::kFloat, false, evaluate};
  };
  switch (fn) {
    case Fn::kAbs:
      return {"abs", 1, Domain::kNumber};
    case Fn::kNeg:
      return {"neg", 1, Domain::kNumber};
    case Fn::kSign:
      return {"sign", 1, Domain::kNumber};
    case Fn::kFloor:
      return math("floor", floorf);
    case Fn::kCeil:
      return math("ceil", ceilf);
    case Fn::kRoundHalfEven:
      return math("rint", rintf);
    case Fn::kRoundHalfAway:
      return math("round", roundf);
    case Fn::kSqrt:
      return math("sqrt", sqrtf);
    case Fn::kRsqrt:
      return math("rsqrt", [](float x) { return 1 / std::sqrt(x); });
    case Fn::kExp:
      return math("exp", expf);
    case Fn::kExpm1:
      return math("expm1", expm1f);
    case Fn::kLog:
      return math("log", logf);
    case Fn::kLog1p:
      return math("log1p", log1pf);
    case Fn::kSin:
      return math("sin", sinf);
    case Fn::kCos:
      return math("cos", cosf);
    case Fn::kTan:
      return math("tan", tanf);
    case Fn::kAsin:
      return math("asin", asinf);
    case Fn::kAcos:
      return math("acos", acosf);
    case Fn::kAtan:
      return math("atan", atanf);
    case Fn::kSinh:
      return math("sinh", sinhf);
    case Fn::kCosh:
      return math("cosh", coshf);
    case Fn::kTanh:
      return math("tanh", tanhf);
    case Fn::kAsinh:
      return math("asinh", asinhf);
    case Fn::kAcosh:
      return math("acosh", acoshf);
    case Fn::kAtanh:
      return math("atanh", atanhf);
    case Fn::kErf:
      return math("erf", erff);
    case Fn::kSigmoid:
      return math("sigmoid", [](float x) { return 1 / (1 + std::exp(-x)); });
    case Fn::kAdd:
      return {"add", 2, Domain::kNumber};
    case Fn::kSub:
      return {"sub", 2, Domain::kNumber};
    case Fn::kMul:
      return {"mul", 2, Domain::kNumber};
    case Fn::kDiv:
      return {"div", 2, Domain::kNumber};
    case Fn::kRemainder:
      return {"fmod", 2, Domain::kNumber};
    case Fn::kMin:
      return {"min", 2, Domain::kNumber};
    case Fn::kMax:
      return {"max", 2, Domain::kNumber};
    case Fn::kFixedPointProduct:
      return {"fixed-point product", 2, Domain::kInt32};
    case Fn::kRoundingShift:
      return {"rounding shift", 2, Domain::kInt32};
    case Fn::kPow:
      return {"pow", 2, Domain::kFloat};
    case Fn::kAtan2:
      return {"atan2", 2, Domain::kFloat};
    case Fn::kEqual:
      return {"equal", 2, Domain::kAny, true};
    case Fn::kLess:
      return {"less", 2, Domain::kAny, true};
    case Fn::kLessEqual:
      return {"less or equal", 2, Domain::kAny, true};
    case Fn::kNot:
      return {"not", 1, Domain::kBool};
    case Fn::kAnd:
      return {"and", 2, Domain::kBool};
    case Fn::kOr:
      return {"or", 2, Domain::kBool};
    case Fn::kSelect:
      return {"select", 3, Domain::kAny};
    case Fn::kCast:
      return {"cast", 1, Domain::kAny};
  }
  fail("unknown elementwise function");
}

int64_t shift_rounding_up(int64_t a, int bits) {
  const auto divisor = static_cast<int64_t>(uint64_t{1} << static_cast<unsigned>(bits));
  const int64_t raised = a + divisor / 2;
  return raised / divisor - (raised % divisor < 0 ? 1 : 0);
}

int64_t shift_rounding_away(int64_t a, int bits) {
  return a < 0 ? -shift_rounding_up(-a, bits) : shift_rounding_up(a, bits);
}

}  // namespace clpace
