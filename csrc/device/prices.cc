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
    {"NVIDIA", "direct", {4, {4190, 1.23, 1.31, 0.0461, 28.8, 124, 28.1, 0.332, 0.138, 0.8, 0.973, 0.0552, 0.0619, 196, 11.7, 0.56, 51.3}}},
    {"NVIDIA", "image", {1.89, {4690, 4.48, 1.35, 0.0462, 95.5, 95.8, 45.7, 0.132, 1.44, 0.8, 4.88, 0.0339, 0.0955, 85.7, 7.53, 0.215, 46.6}}},
    {"NVIDIA", "pipelined", {1.97, {4240, 19.2, 1.53, 0.039, 56.8, 200, 34.7, 0.174, 1.54, 0.236, 1.97, 0.0111, 0.083, 74.5, 7.74, 0.24, 67.2}}},
    {"NVIDIA", "tensor_core", {4, {4160, 0.396, 0.878, 0.0146, 8.47, 27.6, 70.6, 0.14, 3.55, 0.8, 1.41, 0.0218, 0.127, 76.4, 52.1, 0.0143, 66.8}}},
    {"NVIDIA", "tensor_pipeline", {4, {4230, 1.25, 1.35, 0.102, 100, 150, 10.1, 0.00753, 0.0477, 0.937, 29.2, 0.0206, 0.0438, 63.1, 11.5, 0.913, 39.5}}},
    {"NVIDIA", "tiled", {1.86, {3980, 2.32, 0.969, 0.00735, 53.5, 167, 6.31, 0.119, 3.06, 0.995, 3.34, 0.00135, 0.223, 114, 10.9, 0.472, 75.8}}},
    {"NVIDIA", "winograd", {1.59, {3820, 6.23, 0.911, 0.0897, 217, 310, 0, 0.148, 0.764, 0.289, 16.7, 0.00392, 0.49, 95.5, 11.7, 0.125, 776}}},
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
