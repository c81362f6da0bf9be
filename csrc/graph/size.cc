#include "graph/size.h"

#include <algorithm>
#include <utility>

#include "graph/formulas.h"

namespace clpace {
namespace {

struct InUse {
  Formulas* formulas = nullptr;
  bool is_recording = true;
};
thread_local InUse in_use;

bool has_equal_values(Size a, Size b) { return a.value() == b.value(); }

}  // namespace

Formulas::Scope::Scope(Formulas* formulas) : outer_(std::exchange(in_use.formulas, formulas)) {}
Formulas::Scope::~Scope() { in_use.formulas = outer_; }

PresentSizes::PresentSizes() : was_recording_(std::exchange(in_use.is_recording, false)) {}
PresentSizes::~PresentSizes() { in_use.is_recording = was_recording_; }

int64_t Size::look_up() const {
  Size present = *this;
  if (in_use.formulas != nullptr) in_use.formulas->update(present);
  return present.value_;
}

uint32_t Size::open_formula() const {
  const auto [formulas, is_recording] = in_use;
  return formulas != nullptr && is_recording && formulas->is_open(*this) ? formula_ : 0;
}

int64_t Size::pin() const {
  if (is_open()) in_use.formulas->pin(formula_);
  return look_up();
}

std::pair<int64_t, int64_t> Size::identity() const { return {is_open() ? formula_ : 0, value()}; }

Size Size::of(Function function, Size a, Size b) {
  if (!a.is_open() && !b.is_open()) return function(a.value(), b.value());
  return in_use.formulas->combine(Operation::kFunction, a, b, function);
}

Size Size::combine(Operation operation, Size a, Size b) {
  if (operation == Operation::kDivide) keep_answer(b > 0 || b < 0);
  if (a.is_open() || b.is_open()) return in_use.formulas->combine(operation, a, b);
  const auto arithmetic = operation == Operation::kAdd        ? sum
                          : operation == Operation::kSubtract ? difference
                          : operation == Operation::kMultiply ? product
                                                              : quotient;
  return arithmetic(a.value(), b.value());
}

bool Size::order(Size a, Size b) {
  if (a.is_open() && b.is_open()) return a - b < 0;
  const bool is_less = a.value() < b.value();
  if (a.is_open()) {
    in_use.formulas->confine(a.formula_, is_less ? INT64_MIN : b.value(),
                             is_less ? b.value() - 1 : INT64_MAX);
  } else if (b.is_open()) {
    in_use.formulas->confine(b.formula_, is_less ? a.value() + 1 : INT64_MIN,
                             is_less ? INT64_MAX : a.value());
  }
  return is_less;
}

bool Size::match(Size a, Size b) {
  if (b.is_open()) return a.is_open() ? a - b == 0 : match(b, a);
  if (has_equal_values(a, b)) return a.pin() == b.value();
  if (a.is_open()) in_use.formulas->exclude(a.formula_, b.value());
  return false;
}

Size larger(Size a, Size b) {
  if (const Size gap = a - b; !gap.is_open()) return gap > 0 ? a : b;
  return Size::of([](int64_t x, int64_t y) { return std::max(x, y); }, a, b);
}

bool stays_equal(Size a, Size b) {
  if (!has_equal_values(a, b)) return false;
  const Size gap = a - b;
  return !gap.is_open() || (!in_use.formulas->follows_one_symbol(gap) && gap == 0);
}

bool Shape::is_open() const {
  return std::any_of(begin(), end(), [](Size size) { return size.is_open(); });
}

Shape Shape::pinned() const {
  Shape plain = *this;
  for (Size& size : plain) size = int64_t{size};
  return plain;
}

bool operator==(const Shape& a, const Shape& b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!has_equal_values(a[i], b[i]) && !a[i].is_open() && !b[i].is_open()) return false;
  }
  const auto [left, right] = std::mismatch(a.begin(), a.end(), b.begin(), has_equal_values);
  return left == a.end() ? std::equal(a.begin(), a.end(), b.begin()) : *left == *right;
}

bool stays_equal(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), has_equal_values) &&
         std::equal(a.begin(), a.end(), b.begin(),
                    [](Size x, Size y) { return stays_equal(x, y); });
}

}  // namespace clpace
