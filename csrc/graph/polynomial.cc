#include "graph/polynomial.h"

#include <algorithm>
#include <functional>

namespace clpace {
namespace {

constexpr size_t kMostTerms = 16;
constexpr size_t kHighestDegree = 8;

}  // namespace

Polynomial Polynomial::of(int64_t coefficient, Monomial monomial) {
  Polynomial result;
  if (coefficient != 0) result.terms.emplace(std::move(monomial), coefficient);
  return result;
}

std::optional<int64_t> Polynomial::constant() const {
  if (terms.empty()) return 0;
  const auto& [highest, coefficient] = *terms.rbegin();
  return highest.empty() ? std::optional(coefficient) : std::nullopt;
}

std::optional<Polynomial> Polynomial::plus(const Polynomial& factor,
                                           const Polynomial& other) const {
  Polynomial result = *this;
  for (const auto& [left, a] : factor.terms) {
    for (const auto& [right, b] : other.terms) {
      Monomial both(left.size() + right.size());
      std::merge(left.begin(), left.end(), right.begin(), right.end(), both.begin(),
                 std::greater<>());
      int64_t& sum = result.terms[both];
      int64_t product = 0;
      if (__builtin_mul_overflow(a, b, &product) || __builtin_add_overflow(sum, product, &sum) ||
          sum == INT64_MIN || both.size() > kHighestDegree) {
        return std::nullopt;
      }
      if (sum == 0) result.terms.erase(both);
    }
  }
  return result.terms.size() <= kMostTerms ? std::optional(std::move(result)) : std::nullopt;
}

// Long division. The terms are in lexicographic order, so each step removes the last.
std::optional<Polynomial> Polynomial::over(const Polynomial& divisor) const {
  if (divisor.terms.empty()) return std::nullopt;
  const auto& [leading, weight] = *divisor.terms.rbegin();
  Polynomial quotient;
  for (std::optional<Polynomial> rest = *this; rest && quotient.terms.size() <= kMostTerms;) {
    if (rest->terms.empty()) return quotient;
    const auto [monomial, coefficient] = *rest->terms.rbegin();
    Monomial left;
    std::set_difference(monomial.begin(), monomial.end(), leading.begin(), leading.end(),
                        std::back_inserter(left), std::greater<>());
    if (left.size() + leading.size() != monomial.size() || coefficient == INT64_MIN ||
        coefficient % weight != 0) {
      break;
    }
    quotient.terms[left] = coefficient / weight;
    rest = rest->plus(of(-(coefficient / weight), left), divisor);
  }
  return std::nullopt;
}

}  // namespace clpace
