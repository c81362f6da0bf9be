#include "kernels/expression.h"

#include <array>

#include "base/text.h"

namespace clpace {
namespace {

// Comparisons of vectors give -1 for true.
std::string as_bool(const std::string& comparison) {
  return cat("-convert_int4(", comparison, ")");
}

std::string cast(DType from, DType to, const std::string& x) {
  if (to == DType::kBool) return as_bool(cat(x, " != (", computed_type(from), ")0"));
  if (to == DType::kF32) return cat("convert_float4(", x, ")");
  if (to == DType::kF16) return cat("widen4(narrow4(convert_float4(", x, ")))");
  return cat("convert_", computed_type(to), "4(convert_", stored_type(to),
             is_float(from) ? "4_sat(" : "4(", x, "))");
}

}  // namespace

std::string stored_type(DType type) {
  constexpr std::array kNames = {"float", "Half",  "char",  "uchar", "int",
                                 "long",  "uchar", "short", "ushort"};
  return kNames[static_cast<size_t>(type)];
}

std::string computed_type(DType type) {
  if (is_float(type)) return "float";
  return type == DType::kI64 ? "long" : "int";
}

std::string expression(Fn fn, DType from, DType to, const std::vector<std::string>& arguments) {
  const std::string& a = arguments.front();
  const std::string& b = arguments.back();
  const std::string quad = computed_type(from) + '4';
  const bool real = is_float(from);
  // Integer division by 0, and of the lowest value by -1, traps on CPUs.
  const auto safe_divisor = cat("select(", b, ", (", quad, ")1, ", b, " == 0 || ", b, " == -1)");
  switch (fn) {
    case Fn::kAbs:
      return real ? cat("fabs(", a, ")") : cat("as_", quad, "(abs(", a, "))");
    case Fn::kNeg:
      return '-' + a;
    case Fn::kSign:
      return real ? cat("select(sign(", a, "), ", a, ", isnan(", a, "))")
                  : cat("(", a, " < 0) - (", a, " > 0)");
    case Fn::kErf:
      return cat(kErfCall, a, ')');
    case Fn::kSigmoid:
      return cat("1.0f / (1.0f + exp(-", a, "))");
    case Fn::kAdd:
      return cat(a, " + ", b);
    case Fn::kSub:
      return cat(a, " - ", b);
    case Fn::kMul:
      return cat(a, " * ", b);
    case Fn::kDiv:
      return real ? cat("divided(", a, ", ", b, ")")
                  : cat("select(", a, " / ", safe_divisor, ", ", a, " * ", b, ", ", b, " == 0 || ",
                        b, " == -1)");
    case Fn::kRemainder:
      return real ? cat("fmod(", a, ", ", b, ")") : cat(a, " % ", safe_divisor);
    case Fn::kMin:
      return cat(real ? "min_or_nan(" : "min(", a, ", ", b, ")");
    case Fn::kMax:
      return cat(real ? "max_or_nan(" : "max(", a, ", ", b, ")");
    case Fn::kFixedPointProduct:
      return cat("2 * mul_hi(", a, ", ", b, ") + as_int4(((as_uint4(", a, ") * as_uint4(", b,
                 ") >> 30) + 1) >> 1)");
    case Fn::kRoundingShift:
      return cat('(', a, " + ((int4)1 << ", b, " >> 1) + (", a, " < 0 && ", b, " > 0)) >> ", b);
    case Fn::kEqual:
      return as_bool(cat(a, " == ", b));
    case Fn::kLess:
      return as_bool(cat(a, " < ", b));
    case Fn::kLessEqual:
      return as_bool(cat(a, " <= ", b));
    case Fn::kNot:
      return as_bool(a + " == 0");
    case Fn::kAnd:
      return as_bool(cat(a, " && ", b));
    case Fn::kOr:
      return as_bool(cat(a, " || ", b));
    case Fn::kSelect:
      // Widened before it is compared: Mesa 22.3 selects wrongly by a widened comparison.
      return cat("select(", b, ", ", arguments[1], ", ",
                 from == DType::kI64 ? cat("convert_long4(", a, ")") : a, " != 0)");
    case Fn::kCast:
      return cast(from, to, a);
    default:
      return cat(signature_of(fn).name, '(', join(arguments, ", "), ')');
  }
}

}  // namespace clpace
