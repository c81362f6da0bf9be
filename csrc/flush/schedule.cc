#include "flush/schedule.h"

#include <algorithm>

namespace clpace {

Schedule periodic_schedule(int kernels, int period) {
  Schedule schedule;
  for (int end = period; end < kernels; end += period) schedule.push_back(end);
  return schedule;
}

Schedule doubling_schedule(int kernels) {
  Schedule schedule;
  for (int end = 1, size = 1; end < kernels; end += size) {
    schedule.push_back(end);
    size = std::min(2 * size, kLongestDoublingBatch);
  }
  return schedule;
}

bool is_valid_schedule(const Schedule& schedule, int kernels) {
  int previous = 0;
  for (const int end : schedule) {
    if (end <= previous || end >= kernels) return false;
    previous = end;
  }
  return true;
}

}  // namespace clpace
