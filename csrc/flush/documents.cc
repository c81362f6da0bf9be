#include "flush/documents.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "flush/planner.h"

namespace clpace {
namespace {

constexpr int kFormatVersion = 1;

struct NamedCost {
  const char* name;
  double Costs::* value;
  // The format has costs that the host's clock cannot tell from another. Such a one is written as
  // zero, and added to that other when read.
  bool is_merged = false;
};

constexpr std::array<NamedCost, 11> kNamedCosts = {{
    {"upload_us", &Costs::upload},
    {"enqueue_us", &Costs::enqueue},
    {"open_batch_us", &Costs::open_batch},
    {"flush_us", &Costs::flush},
    {"flush_per_kernel_us", &Costs::flush_per_kernel},
    {"background_flush_us", &Costs::background_flush},
    {"background_per_kernel_us", &Costs::background_per_kernel},
    {"batch_us", &Costs::batch},
    {"download_us", &Costs::download},
    {"open_run_us", &Costs::upload, true},
    {"submit_latency_us", &Costs::download, true},
}};

double read_time(double time) {
  constexpr double kHourUs = 3.6e9;
  if (time < 0 || time > kHourUs) fail(time, " is not a time in microseconds");
  return time;
}

Json to_json(const CostModel& model) {
  Json json = {{"defers", model.costs.defers},
               {"contention", model.costs.contention},
               {"copy_us", model.copy_us}};
  for (const auto& [name, value, is_merged] : kNamedCosts) {
    json[name] = is_merged ? 0 : model.costs.*value;
  }
  for (int kernel = 0; kernel < model.kernels.count(); ++kernel) {
    json["kernel_us"].push_back(model.kernels.sum(kernel, kernel + 1));
  }
  return json;
}

CostModel read_model(const Json& json) {
  Costs costs;
  for (const auto& [name, value, is_merged] : kNamedCosts) {
    costs.*value += read_time(is_merged ? json.value(name, 0.0) : json.at(name).get<double>());
  }
  costs.defers = json.at("defers");
  costs.contention = json.value("contention", 0.0);
  if (costs.contention < 0 || costs.contention > 1) fail(costs.contention, " is not a share");
  if (!costs.defers && costs.contention == 0) costs.contention = 1;
  auto times = json.at("kernel_us").get<std::vector<double>>();
  for (double& time : times) time = read_time(time);
  return {costs, KernelTimes(times), read_time(json.value("copy_us", 0.0))};
}

Json period_of(const Pacer& pacer) {
  const Schedule& schedule = pacer.schedule();
  if (pacer.policy().kind == FlushPolicy::Kind::kFixed) return pacer.policy().period;
  if (schedule.empty()) return {};
  if (pacer.policy().kind == FlushPolicy::Kind::kDoubling) return kLongestDoublingBatch;
  const std::optional<CostModel> model = pacer.model();
  const bool even = schedule == periodic_schedule(pacer.kernels(), schedule.front());
  return even || !model ? schedule.front() : best_period(*model);
}

}  // namespace

Lesson parse_lesson(std::string_view text) try {
  const Json saved = parse_json(text);
  if (saved.at("version") != kFormatVersion) fail("another version saved these costs");
  Lesson lesson{read_model(saved.at("costs")), {}};
  const int kernels = lesson.model.kernels.count();
  for (const double end : saved.at("flush_after").get<std::vector<double>>()) {
    lesson.schedule.push_back(static_cast<int>(std::clamp<double>(end, 0, kernels)));
  }
  if (kernels == 0 || !is_valid_schedule(lesson.schedule, kernels)) {
    fail("the saved schedule does not fit its kernels");
  }
  return lesson;
} catch (const Json::exception& error) {
  fail(error.what());
}

std::string to_text(const Lesson& lesson) {
  return Json{{"version", kFormatVersion},
              {"costs", to_json(lesson.model)},
              {"flush_after", lesson.schedule}}
      .dump();
}

Json schedule_report(const Pacer& pacer) {
  return {{"policy", pacer.policy().name()},
          {"period", period_of(pacer)},
          {"flush_after", pacer.schedule()},
          {"settled", pacer.settled()}};
}

Json costs_report(const Pacer& pacer) {
  const std::optional<CostModel> model = pacer.model();
  if (!model) return {};
  const int kernels = pacer.kernels();
  Json report = to_json(*model);
  report["times_learned"] = pacer.times_learned();
  report["last_run_us"] = pacer.last_run_us();
  report["predicted_us"] = model->predict_us(pacer.schedule());
  report["predicted_doubling_us"] = model->predict_us(doubling_schedule(kernels));
  for (int period = 1; period <= kernels; ++period) {
    report["predicted_by_period_us"].push_back(
        model->predict_us(periodic_schedule(kernels, period)));
  }
  return report;
}

}  // namespace clpace
