#include "flush/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace clpace {
namespace {

using Function = std::function<double(const std::vector<double>&)>;

struct Weighted {
  double value;
  double weight;
};

double weighted_median(std::vector<Weighted> items) {
  std::sort(items.begin(), items.end(),
            [](const Weighted& a, const Weighted& b) { return a.value < b.value; });
  double remaining = 0;
  for (const Weighted& item : items) remaining += item.weight / 2;
  for (const Weighted& item : items) {
    remaining -= item.weight;
    if (remaining <= 0) return item.value;
  }
  return 0;
}

struct Point {
  double x, y, trust;
};

std::vector<Point> typical_points(Samples& samples) {
  std::vector<Point> points;
  for (auto& [x, values] : samples) {
    // Of two samples take the lower, since a disturbance only ever adds time.
    const double typical = quantile(values, values.size() == 2 ? 0 : 0.5);
    points.push_back({static_cast<double>(x), typical, std::sqrt(values.size())});
  }
  return points;
}

class Simplex {
 public:
  Simplex(const Function& function, const std::vector<double>& start)
      : function_(function), corners_(start.size() + 1, {start}), centre_(start), trial_{start} {
    for (size_t i = 0; i < corners_.size(); ++i) {
      if (i > 0) corners_[i].point[i - 1] += 1;
      corners_[i].value = function(corners_[i].point);
    }
    sort();
  }

  const Minimum& best() const { return corners_.front(); }
  double spread() const { return corners_.back().value - best().value; }

  void step() {
    const size_t size = centre_.size();
    std::fill(centre_.begin(), centre_.end(), 0);
    for (size_t corner = 0; corner < size; ++corner) {
      for (size_t i = 0; i < size; ++i) centre_[i] += corners_[corner].point[i] / size;
    }
    move_worst(-1);
    if (corners_.back().value < best().value) {
      move_worst(2);
    } else if (corners_.back().value >= corners_[size - 1].value && !move_worst(0.5)) {
      shrink();
    }
    sort();
  }

 private:
  // Scales the worst corner's distance from the centre of the others, if that improves it.
  bool move_worst(double factor) {
    Minimum& worst = corners_.back();
    for (size_t i = 0; i < centre_.size(); ++i) {
      trial_.point[i] = centre_[i] + factor * (worst.point[i] - centre_[i]);
    }
    trial_.value = function_(trial_.point);
    const bool improved = trial_.value < worst.value;
    if (improved) std::swap(worst, trial_);
    return improved;
  }

  void shrink() {
    for (Minimum& corner : corners_) {
      for (size_t i = 0; i < centre_.size(); ++i) {
        corner.point[i] = (corner.point[i] + best().point[i]) / 2;
      }
      corner.value = function_(corner.point);
    }
  }

  void sort() {
    std::sort(corners_.begin(), corners_.end(),
              [](const Minimum& a, const Minimum& b) { return a.value < b.value; });
  }

  const Function& function_;
  std::vector<Minimum> corners_;
  std::vector<double> centre_;
  Minimum trial_;
};

}  // namespace

double quantile(std::vector<double>& values, double fraction) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  const double position = fraction * static_cast<double>(values.size() - 1);
  const double below = values[static_cast<size_t>(position)];
  const double above = values[static_cast<size_t>(std::ceil(position))];
  return below + (above - below) * (position - std::floor(position));
}

std::vector<Line> fit_parallel_lines(std::vector<Samples> sets) {
  std::vector<std::vector<Point>> points;
  std::vector<Weighted> slopes;
  double steepest = std::numeric_limits<double>::infinity();
  for (Samples& samples : sets) {
    const std::vector<Point>& set = points.emplace_back(typical_points(samples));
    for (auto right = set.begin(); right != set.end(); ++right) {
      steepest = std::min(steepest, right->y / right->x);
      for (auto left = set.begin(); left != right; ++left) {
        const double run = right->x - left->x;
        slopes.push_back({(right->y - left->y) / run, run / right->x * left->trust * right->trust});
      }
    }
  }
  const double slope = slopes.empty() ? steepest : std::max(0.0, weighted_median(slopes));

  std::vector<Line> lines;
  for (const std::vector<Point>& set : points) {
    std::vector<Weighted> intercepts;
    intercepts.reserve(set.size());
    for (const auto& [x, y, trust] : set) intercepts.push_back({y - slope * x, trust / x});
    lines.push_back({std::max(0.0, weighted_median(std::move(intercepts))), slope});
  }
  return lines;
}

Minimum minimize(const Function& function, const std::vector<double>& start) {
  constexpr int kRestarts = 3;  // A simplex can collapse on a ridge; a fresh one gets off it.
  constexpr int kSteps = 200;
  constexpr double kTolerance = 0.01;
  Minimum best{start, function(start)};
  for (int restart = 0; restart < kRestarts; ++restart) {
    Simplex simplex(function, best.point);
    for (int step = 0; step < kSteps && simplex.spread() > kTolerance; ++step) simplex.step();
    const double gain = best.value - simplex.best().value;
    best = simplex.best();
    if (gain < kTolerance) break;
  }
  return best;
}

}  // namespace clpace
