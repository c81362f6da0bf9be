#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace clpace {

// With integer coefficients, in numbered variables. Equal ones have equal terms.
struct Polynomial {
  // Its variables, from the highest down, each as often as its power says.
  using Monomial = std::vector<uint32_t>;

  // No coefficient is zero.
  std::map<Monomial, int64_t> terms;

  static Polynomial of(int64_t coefficient, Monomial monomial = {});
  std::optional<int64_t> constant() const;

  // These give nothing if the result would be too long, or a coefficient too large.
  // This + factor * other.
  std::optional<Polynomial> plus(const Polynomial& factor, const Polynomial& other) const;
  // Nothing also if there is a remainder.
  std::optional<Polynomial> over(const Polynomial& divisor) const;
};

}  // namespace clpace
