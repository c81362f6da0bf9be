#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace clpace {

class Formulas;

// An integer that may be *open*: a formula in the sizes of a graph's inputs, which has some value
// for the present ones. Arithmetic on open sizes gives formulas. A comparison gives its present
// answer, and makes that answer a condition of the program being compiled. So does a conversion to
// a plain integer or to text, which *pins* the size. Code that treats sizes as integers is thus
// right at all sizes that meet its conditions, and for others it runs again. See Formulas.
class Size {
 public:
  constexpr Size() = default;
  template <typename Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  constexpr Size(Integer value) : value_(static_cast<int64_t>(value)) {}

  operator int64_t() const { return formula_ == 0 ? value_ : pin(); }
  // With no condition: for a choice that is right at any size, such as one by estimated cost.
  int64_t value() const { return formula_ == 0 ? value_ : look_up(); }
  bool is_open() const { return formula_ != 0 && open_formula() != 0; }
  // Equal only for sizes that are always equal.
  std::pair<int64_t, int64_t> identity() const;

  // The formula function(a, b), for a pure function.
  using Function = int64_t (*)(int64_t, int64_t);
  static Size of(Function function, Size a, Size b = 0);

  template <typename A, typename B>
  static constexpr bool kAreOperands =
      (std::is_same_v<A, Size> && (std::is_same_v<B, Size> || std::is_integral_v<B>)) ||
      (std::is_integral_v<A> && std::is_same_v<B, Size>);

  // The operators' own halves.
  enum class Operation { kSymbol, kAdd, kSubtract, kMultiply, kDivide, kFunction };
  static bool are_plain(Size a, Size b) { return (a.formula_ | b.formula_) == 0; }
  static Size combine(Operation operation, Size a, Size b);
  static bool less(Size a, Size b) { return are_plain(a, b) ? a.value_ < b.value_ : order(a, b); }
  static bool equal(Size a, Size b) { return are_plain(a, b) ? a.value_ == b.value_ : match(a, b); }
  static Size sum(Size a, Size b) {
    return are_plain(a, b) ? Size(a.value_ + b.value_) : combine(Operation::kAdd, a, b);
  }
  static Size difference(Size a, Size b) {
    return are_plain(a, b) ? Size(a.value_ - b.value_) : combine(Operation::kSubtract, a, b);
  }
  static Size product(Size a, Size b) {
    return are_plain(a, b) ? Size(a.value_ * b.value_) : combine(Operation::kMultiply, a, b);
  }
  static Size quotient(Size a, Size b) {
    return are_plain(a, b) ? Size(a.value_ / b.value_) : combine(Operation::kDivide, a, b);
  }

  Size operator-() const { return difference(0, *this); }
  Size& operator+=(Size other) { return *this = sum(*this, other); }
  Size& operator-=(Size other) { return *this = difference(*this, other); }
  Size& operator*=(Size other) { return *this = product(*this, other); }
  Size& operator/=(Size other) { return *this = quotient(*this, other); }

 private:
  friend class Formulas;

  int64_t pin() const;
  int64_t look_up() const;
  uint32_t open_formula() const;
  static bool order(Size a, Size b);
  static bool match(Size a, Size b);

  int64_t value_ = 0;
  // Its place among the Formulas with this serial number, or 0. Where those are not in use, the
  // size is just its value.
  uint32_t formula_ = 0;
  uint32_t serial_ = 0;
};

// Plain overloads would tie with the built-in operators.
#define CLPACE_ON_SIZES(Result, name, expression)                                        \
  template <typename A, typename B, std::enable_if_t<Size::kAreOperands<A, B>, int> = 0> \
  Result name(A a, B b) {                                                                \
    return expression;                                                                   \
  }
CLPACE_ON_SIZES(Size, operator+, Size::sum(a, b))
CLPACE_ON_SIZES(Size, operator-, Size::difference(a, b))
CLPACE_ON_SIZES(Size, operator*, Size::product(a, b))
CLPACE_ON_SIZES(Size, operator/, Size::quotient(a, b))
CLPACE_ON_SIZES(Size, operator%, a - a / b * b)
CLPACE_ON_SIZES(bool, operator==, Size::equal(a, b))
CLPACE_ON_SIZES(bool, operator!=, !Size::equal(a, b))
CLPACE_ON_SIZES(bool, operator<, Size::less(a, b))
CLPACE_ON_SIZES(bool, operator>, Size::less(b, a))
CLPACE_ON_SIZES(bool, operator<=, !Size::less(b, a))
CLPACE_ON_SIZES(bool, operator>=, !Size::less(a, b))
CLPACE_ON_SIZES(Size, ceil_div, (Size(a) + b - 1) / b)
CLPACE_ON_SIZES(Size, round_up, ceil_div(a, b) * b)
#undef CLPACE_ON_SIZES

inline int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
inline int64_t round_up(int64_t value, int64_t step) { return ceil_div(value, step) * step; }

inline void append_text(std::string& text, Size size) { text += std::to_string(int64_t{size}); }

// As std::max, but with no condition on which it is.
Size larger(Size a, Size b);
// For a shortcut: a == b, except that "no" sets no condition, and is also the answer if they are
// equal at just this size.
bool stays_equal(Size a, Size b);
// For a comparison that is made only to become a condition.
inline void keep_answer(bool /*comparison*/) {}

// While one lives, its thread takes each size for its present value, and sets no condition. What is
// computed meanwhile must not reach a program, other than as a choice that is right at any size.
class PresentSizes {
 public:
  PresentSizes();
  ~PresentSizes();
  PresentSizes(const PresentSizes&) = delete;
  PresentSizes& operator=(const PresentSizes&) = delete;

 private:
  bool was_recording_;
};

// The sizes of a tensor's axes, or any other list of sizes.
struct Shape : std::vector<Size> {
  using vector::vector;
  Shape() = default;
  Shape(std::vector<Size> sizes) : vector(std::move(sizes)) {}
  Shape(const std::vector<int64_t>& sizes) : vector(sizes.begin(), sizes.end()) {}
  operator std::vector<int64_t>() const { return {begin(), end()}; }

  bool is_open() const;
  Shape pinned() const;
};

// One difference is condition enough.
bool operator==(const Shape& a, const Shape& b);
inline bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }
bool stays_equal(const Shape& a, const Shape& b);

}  // namespace clpace
