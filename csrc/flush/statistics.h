#pragma once

#include <functional>
#include <map>
#include <vector>

namespace clpace {

// Interpolated, and zero for no values. Reorders them.
double quantile(std::vector<double>& values, double fraction);
inline double median(std::vector<double>& values) { return quantile(values, 0.5); }

struct Line {
  double intercept = 0;
  double slope = 0;
};

// A line with no negative coefficient through samples grouped by their positive x, unmoved by a
// minority of outliers (after Theil and Sen). A single x gives a line through the origin.
Line fit_line(std::map<int, std::vector<double>> samples);

struct Minimum {
  std::vector<double> point;
  double value = 0;
};

// Nelder and Mead's simplex search, which needs no derivatives. It starts with steps of 1.
Minimum minimize(const std::function<double(const std::vector<double>&)>& function,
                 const std::vector<double>& start);

}  // namespace clpace
