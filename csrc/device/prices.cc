#include "device/prices.h"

#include <cmath>
#include <numeric>

namespace clpace {
namespace {

struct Row {
  std::string_view family;
  std::string_view variant;
  Prices prices;
};

// benchmarks/refit.py writes every row but the first, which is from a coarser fit on an H100. Other
// GPUs are scaled from that by their units and waves alone.
// clang-format off
constexpr Row kRows[] = {
    {"", "", {1, {4000, 7, 1.3, 0.095, 320, 0, 0, 0.125, 1.3, 0.8, 0, 0.005, 0, 90, 21, 0, 0}}},
};
// clang-format on

}  // namespace

double Prices::total(const Terms& counts) const {
  const auto sum = [&](int begin, int end) {
    return std::inner_product(terms.begin() + begin, terms.begin() + end, counts.begin() + begin,
                              0.0);
  };
  const double fixed = sum(Term::kLaunch, Term::kMultiply);
  const double work = sum(Term::kMultiply, Term::kRead);
  const double traffic = sum(Term::kRead, Term::kStepWait);
  const double waits = sum(Term::kStepWait, Term::kCount);
  if (overlap == 1) return fixed + work + traffic + waits;
  const auto raised = [&](double time) { return std::pow(time, overlap); };
  return fixed + std::pow(raised(work) + raised(traffic) + raised(waits), 1 / overlap);
}

const Prices* Prices::fitted(const Family& family, std::string_view variant) {
  for (const Row& row : kRows) {
    if (row.variant == variant && row.family == family.name) return &row.prices;
  }
  return nullptr;
}

const Prices& Prices::general() { return kRows[0].prices; }

}  // namespace clpace
