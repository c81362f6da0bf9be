#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace clpace {

// Reorders the values. Needs one or more.
template <typename Values>
double median(Values& values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The standard deviation, read from the median distance to `centre` so that outliers do not count.
inline double robust_deviation(std::vector<double> values, double centre) {
  for (double& value : values) value = std::abs(value - centre);
  return 1.48 * median(values);
}

// terms · unknowns = value, give or take `deviation`.
template <size_t kUnknowns>
struct Equation {
  std::array<double, kUnknowns> terms = {};
  double value = 0;
  double deviation = 1;

  // In deviations. Positive where the value is more than the unknowns explain.
  double excess(const std::array<double, kUnknowns>& unknowns) const {
    double rest = value;
    for (size_t i = 0; i < kUnknowns; ++i) rest -= terms[i] * unknowns[i];
    return rest / deviation;
  }
};

// Least squares, with every unknown between 0 and a bound.
template <size_t kUnknowns>
class LeastSquares {
 public:
  using Vector = std::array<double, kUnknowns>;

  void add(const Equation<kUnknowns>& equation, double weight = 1) {
    weight /= equation.deviation * equation.deviation;
    for (size_t i = 0; i < kUnknowns; ++i) {
      const double term = weight * equation.terms[i];
      for (size_t j = 0; j < kUnknowns; ++j) matrix_[i][j] += term * equation.terms[j];
      right_[i] += term * equation.value;
    }
  }

  // The equations must determine every unknown. One that would pass a bound is held there.
  Vector solve(const Vector& bounds) const {
    LeastSquares system = *this;
    Vector solution = system.eliminate();
    for (size_t round = 0; round < kUnknowns; ++round) {
      const auto overshoot = [&](size_t i) {
        return std::max(-solution[i], solution[i] - bounds[i]) * std::sqrt(matrix_[i][i]);
      };
      size_t worst = 0;
      for (size_t i = 1; i < kUnknowns; ++i) worst = overshoot(i) > overshoot(worst) ? i : worst;
      if (overshoot(worst) <= 0) break;
      system.hold(worst, std::clamp(solution[worst], 0.0, bounds[worst]));
      solution = system.eliminate();
    }
    return solution;
  }

 private:
  void hold(size_t unknown, double value) {
    for (size_t i = 0; i < kUnknowns; ++i) {
      right_[i] -= matrix_[i][unknown] * value;
      matrix_[i][unknown] = matrix_[unknown][i] = 0;
    }
    matrix_[unknown][unknown] = 1;
    right_[unknown] = value;
  }

  // The matrix is positive definite, so it needs no pivoting.
  Vector eliminate() const {
    auto matrix = matrix_;
    Vector right = right_;
    for (size_t i = 0; i < kUnknowns; ++i) {
      for (size_t row = i + 1; row < kUnknowns; ++row) {
        const double factor = matrix[row][i] / matrix[i][i];
        for (size_t j = i; j < kUnknowns; ++j) matrix[row][j] -= factor * matrix[i][j];
        right[row] -= factor * right[i];
      }
    }
    for (size_t i = kUnknowns; i-- > 0;) {
      for (size_t j = i + 1; j < kUnknowns; ++j) right[i] -= matrix[i][j] * right[j];
      right[i] /= matrix[i][i];
    }
    return right;
  }

  std::array<Vector, kUnknowns> matrix_ = {};
  Vector right_ = {};
};

}  // namespace clpace
