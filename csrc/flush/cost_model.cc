#include "flush/cost_model.h"

#include <algorithm>

namespace clpace {

KernelTimes::KernelTimes(const std::vector<double>& times_us) {
  elapsed_.reserve(times_us.size() + 1);
  for (const double time : times_us) elapsed_.push_back(elapsed_.back() + time);
}

KernelTimes KernelTimes::scaled(double factor) const {
  KernelTimes result = *this;
  for (double& time : result.elapsed_) time *= factor;
  return result;
}

HostTimes CostModel::predict(const Schedule& schedule) const {
  HostTimes times;
  double host = 0;
  double driver = 0;
  double device = 0;
  int begin = 0;
  for (size_t batch = 0; batch <= schedule.size(); ++batch) {
    const bool last = batch == schedule.size();
    const int end = last ? kernels.count() : schedule[batch];
    const double enqueue_us = costs.enqueue_us(end - begin);
    const double flush_us = costs.flush_us(end - begin);
    times.enqueue += enqueue_us;
    if (!last) times.flush += flush_us;
    host += enqueue_us + flush_us;
    driver = std::max(driver, host) + costs.background_flush +
             costs.background_per_kernel * (end - begin);
    device = std::max(device + costs.contention * enqueue_us, driver) + costs.batch +
             kernels.sum(begin, end);
    begin = end;
  }
  times.wait = device + costs.download - times.enqueue - times.flush;
  return times;
}

CostModel CostModel::scaled(double factor) const {
  CostModel result{costs, kernels.scaled(factor), copy_us * factor};
  for (double Costs::* time : {&Costs::upload, &Costs::enqueue, &Costs::open_batch, &Costs::flush,
                               &Costs::flush_per_kernel, &Costs::background_flush,
                               &Costs::background_per_kernel, &Costs::batch, &Costs::download}) {
    result.costs.*time *= factor;
  }
  return result;
}

}  // namespace clpace
