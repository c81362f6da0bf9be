#include "runtime/rehearsal.h"

#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "graph/limits.h"

namespace clpace {
namespace {

constexpr double kMostUs = 30e6;
constexpr int kRunsBetweenLooks = 4;

// Noise for floats, and for the others zeros, which are in range as indices.
std::vector<std::byte> made_up(const Node& node) {
  const int64_t count = element_count(node.shape);
  if (!is_float(node.type)) return std::vector<std::byte>(host_bytes(count * size_of(node.type)));
  std::vector<float> values(count);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the same every time
  for (float& value : values) value = std::uniform_real_distribution<float>(0, 1)(random);
  return Constant::of(node.shape, values, node.type).bytes();
}

bool is_settled(const Plan& plan) {
  Json report;
  plan.report(report);
  return report.at("schedule").at("settled");
}

}  // namespace

void rehearse(Plan& plan, const Graph& graph) {
  std::vector<std::vector<std::byte>> arrays;
  std::vector<void*> addresses;
  for (const auto* edge : {&graph.inputs, &graph.outputs}) {
    for (const Value value : *edge) {
      addresses.push_back(arrays.emplace_back(made_up(graph[value])).data());
    }
  }
  try {
    Stopwatch watch;
    for (double spent_us = 0; !is_settled(plan); spent_us += watch.lap_us()) {
      if (spent_us > kMostUs) fail("it has not settled in ", kMostUs / 1e6, " seconds");
      for (int run = 0; run < kRunsBetweenLooks; ++run) {
        plan.run(addresses.data(), addresses.data() + graph.inputs.size());
      }
    }
  } catch (const Error& error) {
    plan.backend().log()(LogLevel::kWarning, "saving no flush schedule, because ", error.what());
  }
}

}  // namespace clpace
