#include "lowering/precision.h"

#include "graph/fingerprint.h"
#include "lowering/sensitivity.h"

namespace clpace {
namespace {

using Cause = Finding::Cause;

constexpr double kLargestHalf = 65504;
constexpr double kLargestWholeHalf = 2048;
constexpr double kLeastNormalHalf = 0x1p-14;
// A tensor with nothing this large loses digits to subnormal halves. guard.cl has the same number.
constexpr double kLeastSize = 0x1p-9;
// Winograd's transform may more than double a weight.
constexpr double kLargestWeight = kLargestHalf / 4;
// Rounding a row whose mean is this many standard deviations costs about 0.4% of one.
constexpr float kGainLimit = 16;

// Why a tensor's values do not fit a half.
struct Misfit {
  enum class Kind { kNone, kLarge, kSmall };

  Kind kind = Kind::kNone;
  std::string_view reason;

  explicit operator bool() const { return kind != Kind::kNone; }
};

bool has_faint_line(const std::vector<float>& sizes, double least) {
  return std::any_of(sizes.begin(), sizes.end(),
                     [&](float size) { return size > 0 && size < least; });
}

class Chooser {
 public:
  Chooser(const Graph& graph, const Findings& findings)
      : graph_(graph),
        findings_(findings),
        users_(graph.users()),
        ranges_(graph),
        misfits_(graph.size()),
        is_exact_(graph.size()),
        treatments_(graph.size()) {
    if (!findings.all.empty())
      fingerprints_ = {fingerprints_of(graph), open_fingerprints_of(graph)};
  }

  Treatments run() && {
    std::vector<Sensitivity> given(graph_.size());
    for (Value value = 0; value < graph_.size(); ++value) {
      if (was_found(value, Cause::kAmplified)) {
        given[value] = {Need::kExactness, reason_for(Cause::kAmplified)};
      }
    }
    const auto sensitivities = find_sensitivities(graph_, ranges_, std::move(given));
    for (Value value = 0; value < graph_.size(); ++value) {
      if (!users_[value].empty() && graph_[value].op) treat(value, sensitivities[value]);
    }
    return std::move(treatments_);
  }

 private:
  bool was_found(Value value, Cause cause) const {
    return std::any_of(fingerprints_.begin(), fingerprints_.end(), [&](const auto& of_values) {
      return findings_.all.count({of_values[value], cause}) > 0;
    });
  }

  void treat(Value value, const Sensitivity& sensitivity) {
    const Node& node = graph_[value];
    Treatment& treatment = treatments_[value];
    is_exact_[value] = sensitivity.need == Need::kExactness || !has_precision_rules(node);
    if (!has_precision_rules(node)) {
      treatment.wide_storage = "its operation is done in fp32";
      return;
    }
    if (is_float(node.type)) misfits_[value] = misfit_of(value);
    treatment.wide_storage =
        sensitivity.reason.empty() ? misfits_[value].reason : sensitivity.reason;
    // A copy must not round what was kept from rounding.
    for (size_t i = 0; only_moves(node) && i < node.operands.size(); ++i) {
      const Value operand = node.operands[i];
      if (treatment.wide_storage.empty() && is_float(graph_[operand].type)) {
        treatment.wide_storage = treatments_[operand].wide_storage;
      }
    }
    if (is_product(node)) {
      treatment.wide_arithmetic =
          sensitivity.need >= Need::kEachElement ? sensitivity.reason : objection_to_halves(value);
    }
    if (std::isfinite(sensitivity.limit)) treatment.limit = sensitivity.limit;
    add_watches(node, treatment);
  }

  void add_watches(const Node& node, Treatment& treatment) const {
    using Kind = op::Normalize::Kind;
    const auto* normalize = node.as<op::Normalize>();
    const auto is = [&](Kind kind) { return normalize != nullptr && normalize->kind == kind; };
    // A softmax has many tiny values, which hardly count beside their sum of 1.
    treatment.is_store_watched = node.type == DType::kF32 && !node.levels && !is(Kind::kSoftmax);
    treatment.is_arithmetic_watched = is_product(node) && treatment.wide_arithmetic.empty();
    if ((is(Kind::kStandardize) || is(Kind::kRootMeanSquare)) && may_be_rounded(node.operands[0])) {
      treatment.gain_limit = kGainLimit;
    }
    if (node.as<op::Attention>() &&
        (may_be_rounded(node.operands[0]) || may_be_rounded(node.operands[1]))) {
      treatment.gain_limit = kSoftmaxLimit;
    }
  }

  bool may_be_rounded(Value value) const {
    return graph_[value].op && !graph_[value].levels && !is_exact_[value];
  }

  Misfit misfit_of(Value value) const {
    using Kind = Misfit::Kind;
    const Node& node = graph_[value];
    const Range& range = ranges_[value];
    if (was_found(value, Cause::kOverflow)) return {Kind::kLarge, reason_for(Cause::kOverflow)};
    if (was_found(value, Cause::kUnderflow)) return {Kind::kSmall, reason_for(Cause::kUnderflow)};
    if (range.size() > 0 && range.size() < kLeastSize) return {Kind::kSmall, "its values are tiny"};
    if (range.is_whole && range.size() > kLargestWholeHalf) {
      return {Kind::kLarge, "it may hold whole numbers above 2,048"};
    }
    if (has_faint_columns_that_count(value)) return {Kind::kSmall, "some of its channels are tiny"};

    const bool is_bounded = range.size() <= kLargestHalf;
    if (!is_bounded && is_square(node, ranges_)) return {Kind::kLarge, "it is made of squares"};
    for (const Value operand : node.operands) {
      const Misfit& misfit = misfits_[operand];
      const bool is_huge = ranges_.censuses[operand].size > kLargestHalf;
      if (misfit.kind == Kind::kSmall && keeps_small(node)) return misfit;
      if (is_bounded || !keeps_large(value, operand)) continue;
      if (misfit.kind == Kind::kLarge) return misfit;
      if (is_huge) return {Kind::kLarge, "it takes in a constant above 65,504"};
    }
    return {};
  }

  static bool keeps_small(const Node& node) {
    return is_reindexing(node) || node.as<op::Pool>() || node.as<op::Resample>();
  }

  // A guess, where it is wrong, costs a repeated run or some memory.
  bool keeps_large(Value value, Value operand) const {
    const Node& node = graph_[value];
    if (!is_float(graph_[operand].type)) return false;
    if (is_product(node)) return ranges_[value].low >= 0;
    if (node.as<op::Attention>()) return operand == node.operands[2];
    const std::optional<Fn> fn = function_of(node);
    if (!fn) return !node.as<op::Normalize>();
    if (fn == Fn::kMin || fn == Fn::kMax) return !graph_[operand].constant;
    if (fn == Fn::kMul)
      return graph_[node.operands[0]].constant || graph_[node.operands[1]].constant;
    return fn == Fn::kAdd || fn == Fn::kSub || fn == Fn::kSelect || fn == Fn::kAbs ||
           fn == Fn::kNeg;
  }

  // Trained networks have dead channels, whose tiny weights do not matter beside the others. They
  // do if the channel is taken on its own, or is scaled up again.
  bool has_faint_columns_that_count(Value value) const {
    if (!is_product(graph_[value])) return false;
    const Census& weights = ranges_.censuses[graph_[value].operands[1]];
    const double least = std::max(kLeastNormalHalf, kLeastSize * weights.size);
    return has_faint_line(weights.column_sizes, least) && is_picked_apart(value);
  }

  bool is_picked_apart(Value value, int depth = 0) const {
    constexpr int kLongestEpilogue = 4;
    constexpr float kLargeGain = 64;
    return std::any_of(users_[value].begin(), users_[value].end(), [&](Value user) {
      if (user == Graph::kCaller) return false;
      const Node& node = graph_[user];
      if (node.as<op::Slice>() || node.as<op::Gather>()) return true;
      const std::optional<Fn> fn = function_of(node);
      for (const Value operand : node.operands) {
        const Census& factors = ranges_.censuses[operand];
        if (fn == Fn::kMul && factors.size > kLargeGain) return true;
        if (fn == Fn::kDiv && has_faint_line(factors.column_sizes, 1 / kLargeGain)) return true;
      }
      return (fn || is_reindexing(node)) && depth < kLongestEpilogue &&
             is_picked_apart(user, depth + 1);
    });
  }

  // Whether nothing bounds it: not even a guard, when it is stored.
  bool is_unbounded(Value value) const {
    while (is_reindexing(graph_[value])) value = graph_[value].operands[0];
    return !graph_[value].op || !treatments_[value].wide_storage.empty();
  }

  std::string_view objection_to_halves(Value value) const {
    const Node& node = graph_[value];
    if (was_found(value, Cause::kArithmetic)) return reason_for(Cause::kArithmetic);
    for (const Value operand : node.operands) {
      const float size = ranges_.censuses[operand].size;
      if (misfits_[operand]) return "an operand does not fit a half";
      if (size > kLargestWeight) return "its weights are too large";
      if (size > 0 && size < kLeastSize) return "its weights are tiny";
    }
    const Census& weights = ranges_.censuses[node.operands[1]];
    if (has_faint_columns_that_count(value) ||
        (is_unbounded(node.operands[0]) && has_faint_line(weights.row_sizes, kLeastNormalHalf))) {
      return "some of its weights are tiny";
    }
    const auto* conv = node.as<op::Conv>();
    return conv != nullptr && std::abs(conv->pad_value) > kLargestHalf ? "its padding is too large"
                                                                       : "";
  }

  const Graph& graph_;
  const Findings& findings_;
  std::vector<std::vector<Value>> users_;
  Ranges ranges_;
  std::vector<std::vector<std::string>> fingerprints_;  // of either kind
  std::vector<Misfit> misfits_;
  // Whether nothing that a value depends on is rounded to a half.
  std::vector<bool> is_exact_;
  Treatments treatments_;
};

}  // namespace

Treatments choose_treatments(const Graph& graph, const Findings& findings) {
  if (!findings.rule_out_halves) return Chooser(graph, findings).run();
  constexpr std::string_view kReason = "halves failed in too many places";
  Treatments treatments(graph.size(), {kReason});
  for (Value value = 0; value < graph.size(); ++value) {
    if (is_product(graph[value])) treatments[value].wide_arithmetic = kReason;
  }
  return treatments;
}

}  // namespace clpace
