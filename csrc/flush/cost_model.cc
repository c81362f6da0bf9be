#include "flush/cost_model.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace clpace {
namespace {

struct NamedCost {
  const char* name;
  double Costs::* value;
};

constexpr std::array<NamedCost, 10> kNamedCosts = {{
    {"upload_us", &Costs::upload},
    {"enqueue_us", &Costs::enqueue},
    {"open_batch_us", &Costs::open_batch},
    {"flush_us", &Costs::flush},
    {"flush_per_kernel_us", &Costs::flush_per_kernel},
    {"background_flush_us", &Costs::background_flush},
    {"background_per_kernel_us", &Costs::background_per_kernel},
    {"submit_latency_us", &Costs::submit_latency},
    {"batch_us", &Costs::batch},
    {"download_us", &Costs::download},
}};

// The clocks of the host, the driver's thread and the device, advanced one batch at a time.
class Pipeline {
 public:
  Pipeline(const Costs& costs, const KernelTimes& kernels, double upload_us)
      : costs_(costs), kernels_(kernels), host_(upload_us) {}

  void add_batch(int end, double enqueue_us, double flush_us) {
    const int size = end - begin_;
    if (costs_.defers) {
      host_ += enqueue_us + flush_us;
      device_ += costs_.contention * enqueue_us;
      driver_ =
          std::max(driver_, host_) + costs_.background_flush + costs_.background_per_kernel * size;
      execute(driver_, costs_.batch + costs_.device_us(kernels_, begin_, end));
    } else {
      for (int kernel = begin_; kernel < end; ++kernel) {
        host_ += enqueue_us / size;
        execute(host_, costs_.device_us(kernels_, kernel, kernel + 1));
      }
      host_ += flush_us;
    }
    begin_ = end;
  }

  // The download flushes the last batch, at a cost that only a deferring driver has reason for.
  double finish(double enqueue_us, double pause_us) {
    const int end = kernels_.count();
    add_batch(end, enqueue_us, pause_us + (costs_.defers ? costs_.flush_us(end - begin_) : 0));
    return std::max(device_, host_ + costs_.submit_latency) + costs_.download;
  }

 private:
  void execute(double submitted, double duration) {
    device_ = std::max(device_, submitted + costs_.submit_latency) + duration;
  }

  const Costs& costs_;
  const KernelTimes& kernels_;
  int begin_ = 0;
  double host_;
  double driver_ = 0;
  double device_ = 0;
};

double read_time(double time) {
  constexpr double kHourUs = 3.6e9;
  if (time < 0 || time > kHourUs) fail(time, " is not a time in microseconds");
  return time;
}

}  // namespace

KernelTimes::KernelTimes(const std::vector<double>& times_us) {
  for (const double time : times_us) elapsed_.push_back(elapsed_.back() + time);
}

Costs Costs::with_device_scaled(double factor) const {
  Costs scaled = *this;
  for (double Costs::* part :
       {&Costs::background_flush, &Costs::background_per_kernel, &Costs::submit_latency,
        &Costs::batch, &Costs::download, &Costs::kernel_scale, &Costs::kernel_offset}) {
    scaled.*part *= factor;
  }
  return scaled;
}

double predict_us(const Costs& costs, const KernelTimes& kernels, const Schedule& schedule) {
  Pipeline pipeline(costs, kernels, costs.upload);
  int begin = 0;
  for (const int end : schedule) {
    pipeline.add_batch(end, costs.enqueue_us(begin, end), costs.flush_us(end - begin));
    begin = end;
  }
  return pipeline.finish(costs.enqueue_us(begin, kernels.count()), 0);
}

double replay_us(const Costs& costs, const KernelTimes& kernels, const RunTrace& trace) {
  Pipeline pipeline(costs, kernels, trace.upload_us);
  for (size_t i = 0; i + 1 < trace.batches.size(); ++i) {
    const BatchTrace& batch = trace.batches[i];
    pipeline.add_batch(batch.end, batch.enqueue_us, batch.flush_us);
  }
  return pipeline.finish(trace.batches.back().enqueue_us, trace.pause_us);
}

Json CostModel::to_json() const {
  Json json = Json::object({{"defers", costs.defers}});
  for (const auto& [name, value] : kNamedCosts) json[name] = costs.*value;
  json["open_run_us"] = costs.open_run;
  json["contention"] = costs.contention;
  Json times = Json::array();
  for (int kernel = 0; kernel < kernels.count(); ++kernel) {
    times.push_back(std::max(0.0, costs.device_us(kernels, kernel, kernel + 1)));
  }
  json["kernel_us"] = std::move(times);
  return json;
}

CostModel CostModel::from_json(const Json& json) {
  Costs costs;
  costs.defers = json.at("defers");
  for (const auto& [name, value] : kNamedCosts) costs.*value = read_time(json.at(name));
  // The format lets these two be left out.
  costs.open_run = read_time(json.value("open_run_us", 0.0));
  costs.contention = json.value("contention", 0.0);
  if (costs.contention < 0 || costs.contention > 1) fail(costs.contention, " is not a share");
  std::vector<double> times;
  for (const double time : json.at("kernel_us").get<std::vector<double>>())
    times.push_back(read_time(time));
  return {costs, KernelTimes(times)};
}

}  // namespace clpace
