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

// Values grouped by their positive x.
using Samples = std::map<int, std::vector<double>>;

// A line through each set of samples, all of one slope, with no negative coefficient, and unmoved
// by a minority of outliers (after Theil and Sen). With a single x in each set, the slope is the
// steepest that leaves no intercept negative.
std::vector<Line> fit_parallel_lines(std::vector<Samples> sets);

struct Minimum {
  std::vector<double> point;
  double value = 0;
};

// Nelder and Mead's simplex search, which needs no derivatives. It starts with steps of 1.
Minimum minimize(const std::function<double(const std::vector<double>&)>& function,
                 const std::vector<double>& start);

}  // namespace clpace
