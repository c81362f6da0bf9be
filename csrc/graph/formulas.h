#pragma once

#include <map>
#include <set>
#include <tuple>

#include "graph/polynomial.h"
#include "graph/size.h"

namespace clpace {

// All that was computed from the open sizes of a graph's inputs while it was translated and
// compiled, and the conditions that this set. For other sizes that meet those, doing it all again
// would give the same program but for the formulas' values. So it is enough to evaluate them.
class Formulas {
 public:
  // Without `has_symbols`, no size is open.
  explicit Formulas(bool has_symbols = true);

  // Declares the next of the numbers that `evaluate` takes. Open ones that are equal get one
  // symbol. Those below 2 are never open, since a graph for 0 or 1 is another graph.
  Size given(int64_t value, bool is_open, const std::string& name);
  // The same for a rank, and then for the sizes, of which those declared as negative are open.
  Shape given(const Shape& shape, const Shape& declared, const std::string& name);

  // Does the work, during which this thread's open sizes are these formulas.
  template <typename Work>
  auto recording(const Work& work) {
    const Scope scope(this);
    return work();
  }

  // The numbers that it was given, or has last evaluated.
  std::vector<int64_t> present() const;
  // Returns false, and changes no value, if the numbers break a condition.
  bool evaluate(const std::vector<int64_t>& given);
  // After that has failed: such as "it needs x.shape[1] <= 512".
  std::string objection() const;
  // Gives the size its latest value.
  void update(Size& size) const {
    if (size.serial_ == serial_) size.value_ = values_[size.formula_];
  }
  template <typename Sizes>
  void update_all(Sizes& sizes) const {
    for (Size& size : sizes) update(size);
  }
  bool has_symbols() const { return symbol_count_ > 0; }

  // Whether it is a polynomial in a single symbol, so that pinning it would pin that.
  bool follows_one_symbol(Size size) const { return sole_symbol(size.formula_) != 0; }

 private:
  friend class Size;
  using Operation = Size::Operation;

  class Scope {
   public:
    explicit Scope(Formulas* formulas);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Formulas* outer_;
  };

  // The first way in which a formula was reached, and the conditions on it.
  struct Step {
    Operation operation = Operation::kSymbol;
    Size::Function function = nullptr;
    Size a, b;
    // A bit for each symbol that it depends on.
    uint64_t symbols = 0;
    int64_t least = INT64_MIN;
    int64_t most = INT64_MAX;
  };
  struct Given {
    Size size;
    std::string name;
  };
  // The condition that the last `evaluate` broke.
  struct Breach {
    enum class Kind { kCount, kGiven, kOverflow, kLeast, kMost, kExcluded };

    Kind kind = Kind::kCount;
    size_t index = 0;
  };
  using Identity = std::pair<int64_t, int64_t>;

  bool is_open(Size size) const;
  Size combine(Operation operation, Size a, Size b, Size::Function function = nullptr);
  void confine(uint32_t formula, int64_t least, int64_t most);
  void exclude(uint32_t formula, int64_t value);
  void pin(uint32_t formula);

  Size size_of(uint32_t formula) const;
  Size derive(Step step);
  Size append(const Step& step, int64_t value, std::optional<Polynomial> polynomial);
  Polynomial polynomial_of(Size size) const;
  std::optional<Polynomial> polynomial_of(const Step& step) const;
  uint32_t sole_symbol(uint32_t formula) const;
  static bool compute(const Step& step, const std::vector<int64_t>& values, int64_t& result);
  bool refuse(Breach::Kind kind, size_t index);
  std::string text_of(Size size, int depth = 0) const;

  uint32_t serial_;
  std::vector<Given> given_;
  uint64_t open_symbols_ = 0;
  unsigned symbol_count_ = 0;
  unsigned most_symbols_;

  // One for each formula, after an unused first. Operands come before their users.
  std::vector<Step> steps_;
  std::vector<int64_t> values_;
  // Their variables are the symbols, and the formulas that have no better polynomial.
  std::vector<Polynomial> polynomials_;
  std::set<std::pair<uint32_t, int64_t>> excluded_;

  std::map<decltype(Polynomial::terms), uint32_t> by_polynomial_;
  std::map<std::tuple<Operation, uintptr_t, Identity, Identity>, Size> by_operands_;
  std::vector<int64_t> trial_;
  Breach breach_;
};

}  // namespace clpace
