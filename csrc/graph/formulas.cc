#include "graph/formulas.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.h"

namespace clpace {
namespace {

constexpr int64_t kLeastOpenSize = 2;
constexpr unsigned kMostSymbols = 64;

uint32_t next_serial() {
  static std::atomic<uint32_t> last = 0;
  const uint32_t serial = ++last;
  return serial != 0 ? serial : ++last;
}

}  // namespace

Formulas::Formulas(bool has_symbols)
    : serial_(next_serial()),
      most_symbols_(has_symbols ? kMostSymbols : 0),
      steps_(1),
      values_(1),
      polynomials_(1) {}

Size Formulas::given(int64_t value, bool is_open, const std::string& name) {
  Size size = value;
  if (is_open && value >= kLeastOpenSize) {
    const auto twin = std::find_if(given_.begin(), given_.end(), [&](const Given& other) {
      return other.size.formula_ != 0 && other.size.value_ == value;
    });
    if (twin != given_.end()) {
      size = twin->size;
    } else if (symbol_count_ < most_symbols_) {
      Step symbol;
      symbol.symbols = uint64_t{1} << symbol_count_++;
      symbol.least = kLeastOpenSize;
      open_symbols_ |= symbol.symbols;
      size = append(symbol, value, std::nullopt);
    }
  }
  given_.push_back({size, name});
  return size;
}

Shape Formulas::given(const Shape& shape, const Shape& declared, const std::string& name) {
  given(static_cast<int64_t>(shape.size()), false, "the rank of " + name);
  Shape sizes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_open = declared.size() != shape.size() || declared[axis] < 0;
    sizes.push_back(given(shape[axis], is_open, cat(name, ".shape[", axis, ']')));
  }
  return sizes;
}

bool Formulas::is_open(Size size) const {
  if (size.serial_ != serial_) return false;
  const Step& step = steps_[size.formula_];
  return step.least != step.most && (step.symbols & open_symbols_) != 0;
}

Size Formulas::size_of(uint32_t formula) const {
  Size size = values_[formula];
  size.formula_ = formula;
  size.serial_ = serial_;
  return size;
}

Size Formulas::combine(Operation operation, Size a, Size b, Size::Function function) {
  const std::tuple key(operation, reinterpret_cast<uintptr_t>(function), a.identity(),
                       b.identity());
  if (const auto known = by_operands_.find(key); known != by_operands_.end()) return known->second;
  const auto operand = [&](Size size) { return is_open(size) ? size : Size(size.value()); };
  return by_operands_[key] = derive({operation, function, operand(a), operand(b)});
}

Size Formulas::derive(Step step) {
  int64_t value = 0;
  require(compute(step, values_, value), "a size overflows 64 bits");
  std::optional<Polynomial> polynomial = polynomial_of(step);
  if (polynomial && polynomial->constant()) return value;
  const auto known = polynomial ? by_polynomial_.find(polynomial->terms) : by_polynomial_.end();
  if (known != by_polynomial_.end()) return size_of(known->second);
  step.symbols = steps_[step.a.formula_].symbols | steps_[step.b.formula_].symbols;
  return append(step, value, std::move(polynomial));
}

Size Formulas::append(const Step& step, int64_t value, std::optional<Polynomial> polynomial) {
  const auto formula = static_cast<uint32_t>(steps_.size());
  steps_.push_back(step);
  values_.push_back(value);
  polynomials_.push_back(polynomial ? std::move(*polynomial) : Polynomial::of(1, {formula}));
  by_polynomial_.emplace(polynomials_.back().terms, formula);
  return size_of(formula);
}

// With the variables that have been pinned meanwhile as numbers.
Polynomial Formulas::polynomial_of(Size size) const {
  if (size.formula_ == 0) return Polynomial::of(size.value_);
  const Polynomial& original = polynomials_[size.formula_];
  std::optional<Polynomial> result = Polynomial();
  for (const auto& [monomial, coefficient] : original.terms) {
    Polynomial::Monomial open;
    int64_t factor = 1;
    for (const uint32_t variable : monomial) {
      if (is_open(size_of(variable))) {
        open.push_back(variable);
      } else if (__builtin_mul_overflow(factor, values_[variable], &factor)) {
        return original;
      }
    }
    result = result->plus(Polynomial::of(factor), Polynomial::of(coefficient, open));
    if (!result) return original;
  }
  return *result;
}

std::optional<Polynomial> Formulas::polynomial_of(const Step& step) const {
  if (step.operation == Operation::kFunction) return std::nullopt;
  Polynomial a = polynomial_of(step.a);
  const Polynomial b = polynomial_of(step.b);
  if (step.operation == Operation::kMultiply) return Polynomial().plus(a, b);
  if (step.operation != Operation::kDivide)
    return a.plus(Polynomial::of(step.operation == Operation::kAdd ? 1 : -1), b);

  // (8 n + 3) / 4 is 2 n, unless it is negative.
  const int64_t divisor = b.constant().value_or(0);
  if (divisor <= 0 || step.a.value() < 0 || a.terms.count({}) == 0) return a.over(b);
  const int64_t remainder = (a.terms[{}] % divisor + divisor) % divisor;
  const std::optional<Polynomial> whole = a.plus(Polynomial::of(-1), Polynomial::of(remainder));
  std::optional<Polynomial> quotient = whole ? whole->over(b) : std::nullopt;
  if (quotient) keep_answer(step.a >= 0);
  return quotient;
}

uint32_t Formulas::sole_symbol(uint32_t formula) const {
  std::set<uint32_t> variables;
  for (const auto& term : polynomial_of(size_of(formula)).terms)
    variables.insert(term.first.begin(), term.first.end());
  const uint32_t sole = variables.size() == 1 ? *variables.begin() : 0;
  return steps_[sole].operation == Operation::kSymbol ? sole : 0;
}

void Formulas::confine(uint32_t formula, int64_t least, int64_t most) {
  Step& step = steps_[formula];
  step.least = std::max(step.least, least);
  step.most = std::min(step.most, most);
}

void Formulas::exclude(uint32_t formula, int64_t value) {
  const Step& step = steps_[formula];
  if (value >= step.least && value <= step.most) excluded_.emplace(formula, value);
}

void Formulas::pin(uint32_t formula) {
  if (const uint32_t symbol = sole_symbol(formula)) {
    confine(symbol, values_[symbol], values_[symbol]);
    open_symbols_ &= ~steps_[symbol].symbols;
  }
  confine(formula, values_[formula], values_[formula]);
}

// A divisor is not zero: that is a condition on an earlier formula.
bool Formulas::compute(const Step& step, const std::vector<int64_t>& values, int64_t& result) {
  const int64_t a = step.a.formula_ != 0 ? values[step.a.formula_] : step.a.value_;
  const int64_t b = step.b.formula_ != 0 ? values[step.b.formula_] : step.b.value_;
  switch (step.operation) {
    case Operation::kAdd:
      return !__builtin_add_overflow(a, b, &result);
    case Operation::kSubtract:
      return !__builtin_sub_overflow(a, b, &result);
    case Operation::kMultiply:
      return !__builtin_mul_overflow(a, b, &result);
    case Operation::kDivide:
      if (b == 0 || a == INT64_MIN) return false;
      result = a / b;
      break;
    case Operation::kFunction:
      result = step.function(a, b);
      break;
    case Operation::kSymbol:
      break;
  }
  return true;
}

std::vector<int64_t> Formulas::present() const {
  std::vector<int64_t> numbers;
  numbers.reserve(given_.size());
  for (const auto& [size, name] : given_)
    numbers.push_back(size.formula_ != 0 ? values_[size.formula_] : size.value_);
  return numbers;
}

bool Formulas::evaluate(const std::vector<int64_t>& given) {
  using Kind = Breach::Kind;
  if (given.size() != given_.size()) return refuse(Kind::kCount, 0);
  trial_.resize(values_.size());
  for (size_t i = given.size(); i-- > 0;) trial_[given_[i].size.formula_] = given[i];
  for (size_t i = 0; i < given.size(); ++i) {
    const Size& size = given_[i].size;
    if (given[i] != (size.formula_ != 0 ? trial_[size.formula_] : size.value_))
      return refuse(Kind::kGiven, i);
  }
  for (size_t i = 1; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (!compute(step, trial_, trial_[i])) return refuse(Kind::kOverflow, i);
    if (trial_[i] < step.least) return refuse(Kind::kLeast, i);
    if (trial_[i] > step.most) return refuse(Kind::kMost, i);
  }
  for (const auto& [formula, value] : excluded_) {
    if (trial_[formula] == value) return refuse(Kind::kExcluded, formula);
  }
  values_.swap(trial_);
  return true;
}

bool Formulas::refuse(Breach::Kind kind, size_t index) {
  breach_ = {kind, index};
  return false;
}

std::string Formulas::objection() const {
  using Kind = Breach::Kind;
  const auto [kind, index] = breach_;
  if (kind == Kind::kCount) return "it needs inputs of other ranks";
  if (kind == Kind::kGiven)
    return cat("it needs ", given_[index].name, " = ", text_of(given_[index].size));
  const Step& step = steps_[index];
  const std::string needs = "it needs " + text_of(size_of(static_cast<uint32_t>(index)));
  if (kind == Kind::kOverflow) return needs + " to fit 64 bits";
  if (kind == Kind::kExcluded) return cat(needs, " != ", trial_[index]);
  if (step.least == step.most) return cat(needs, " = ", step.least);
  return kind == Kind::kLeast ? cat(needs, " >= ", step.least) : cat(needs, " <= ", step.most);
}

std::string Formulas::text_of(Size size, int depth) const {
  constexpr int kDeepest = 6;
  if (size.formula_ == 0) return cat(size.value_);
  for (const Given& each : given_) {
    if (each.size.formula_ == size.formula_) return each.name;
  }
  if (depth == kDeepest) return "...";
  constexpr std::array kSigns = {"", " + ", " - ", " * ", " / ", ", "};
  const Step& step = steps_[size.formula_];
  const std::string text = text_of(step.a, depth + 1) +
                           kSigns[static_cast<size_t>(step.operation)] + text_of(step.b, depth + 1);
  if (step.operation == Operation::kFunction) return cat("f(", text, ')');
  return depth > 0 ? cat('(', text, ')') : text;
}

}  // namespace clpace
