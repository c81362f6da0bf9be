#include "lowering/sensitivity.h"

#include <utility>

#include "lowering/quantization.h"

namespace clpace {
namespace {

// The largest arguments at which a half's rounding stays within about 0.3% of the result, in the
// L2 norm. All of an exponential's or a wave's results feel it, but only near ties in a softmax do,
// and only the unsaturated results of a function that saturates.
constexpr float kExponentLimit = 16;
constexpr float kSaturationLimit = 128;
// From this size on, taking a constant away may leave little but the rounding.
constexpr double kLargeOffset = 64;
// A sum of this many terms of one sign hardly depends on the small ones.
constexpr int64_t kManyTerms = 8;

class Analysis {
 public:
  Analysis(const Graph& graph, const Ranges& ranges, std::vector<Sensitivity> given)
      : graph_(graph),
        ranges_(ranges),
        users_(graph.users()),
        being_quantized_(values_being_quantized(graph)),
        found_(std::move(given)),
        traits_(graph.size()) {}

  std::vector<Sensitivity> run() && {
    for (Value value = 0; value < graph_.size(); ++value) look_back(value);
    add_needs_of_outputs();
    add_needs_of_states();
    for (Value value = graph_.size(); value-- > 0;) {
      if (users_[value].empty()) continue;
      look_ahead(value);
      // Steps of a quantized tensor are stored exactly, or are as coarse as any rounding.
      if (!graph_[value].op || graph_[value].levels) {
        found_[value] = {};
        continue;
      }
      pass_limit(value);
      pass_need(value);
      add_own_needs(value);
    }
    return std::move(found_);
  }

 private:
  struct Traits {
    // The one tensor of which it is an elementwise function, or else itself.
    Value source = 0;
    // If not, exactness costs no more than some storage.
    bool follows_product = false;
    // Whether it is made of squares, by sums and constant factors.
    bool is_energy = false;
    // Whether an input reaches it by moves and elementwise work alone.
    bool carries_input = false;
    bool reaches_float_output = false;
    // Whether it is only ever combined with its own source again, as the sigmoid is in
    // x * sigmoid(x). The whole is then as smooth as a ReLU.
    bool is_gate = false;
  };

  std::vector<Value> variables_of(const Node& node) const {
    std::vector<Value> variables;
    for (const Value operand : node.operands) {
      if (!graph_[operand].constant) variables.push_back(operand);
    }
    return variables;
  }

  void look_back(Value value) {
    const Node& node = graph_[value];
    const std::vector<Value> variables = variables_of(node);
    Traits& own = traits_[value] = {value, is_product(node) || node.as<op::Attention>()};
    own.carries_input = !node.op && !node.constant;
    if (variables.empty()) return;
    const bool carries = node.as<op::Elementwise>() != nullptr || only_moves(node);
    bool has_one_source = node.as<op::Elementwise>() != nullptr;
    for (const Value operand : variables) {
      own.follows_product |= traits_[operand].follows_product;
      own.carries_input |= carries && traits_[operand].carries_input;
      has_one_source &= traits_[operand].source == traits_[variables[0]].source;
    }
    if (has_one_source) own.source = traits_[variables[0]].source;
    const std::optional<Fn> fn = function_of(node);
    const bool is_linear = fn == Fn::kMul || fn == Fn::kDiv || only_moves(node) ||
                           node.as<op::Reduce>() || node.as<op::Pool>();
    own.is_energy = is_square(node, ranges_) ||
                    (is_linear && variables.size() == 1 && traits_[variables[0]].is_energy);
  }

  void look_ahead(Value value) {
    Traits& own = traits_[value];
    own.is_gate = true;
    for (const Value user : users_[value]) {
      if (user == Graph::kCaller) {
        own.reaches_float_output |= is_float(graph_[value].type);
        own.is_gate = false;
        continue;
      }
      own.reaches_float_output |= traits_[user].reaches_float_output;
      const std::vector<Value> operands = variables_of(graph_[user]);
      const bool combines = std::any_of(operands.begin(), operands.end(), [&](Value other) {
        return other != value && is_float(graph_[other].type);
      });
      own.is_gate &= traits_[user].source == own.source && (combines || traits_[user].is_gate);
    }
  }

  void demand(Value value, Need need, std::string_view reason) {
    if (need <= found_[value].need) return;
    found_[value].need = need;
    found_[value].reason = reason;
  }

  void demand_of_operands(const Node& node, Need need, std::string_view reason) {
    for (const Value operand : node.operands) demand(operand, need, reason);
  }

  void limit(Value value, double size) {
    if (size < found_[value].limit) found_[value].limit = static_cast<float>(size);
  }

  // A limit goes back through sums, so that a mask, which is large but exact, does not trip it.
  void pass_limit(Value value) {
    constexpr std::string_view kReason = "it feeds a function that large values would upset";
    const Node& node = graph_[value];
    const float size = std::exchange(found_[value].limit, INFINITY);
    if (ranges_[value].size() <= size || !is_float(node.type)) return;
    if (!traits_[value].follows_product) demand(value, Need::kExactness, kReason);
    if (found_[value].need == Need::kExactness) return;
    const std::optional<Fn> fn = function_of(node);
    if (fn != Fn::kAdd && fn != Fn::kSub && fn != Fn::kSelect && !only_moves(node)) {
      found_[value].limit = size;
      return;
    }
    for (const Value operand : node.operands) {
      if (!is_float(graph_[operand].type)) continue;
      limit(operand, size);
      if (!traits_[operand].follows_product && ranges_[operand].size() > size) {
        demand(value, Need::kStorage, "it may hold a mask");
      }
    }
  }

  bool has_no_negative_operand(const Node& node) const {
    return std::all_of(node.operands.begin(), node.operands.end(),
                       [&](Value operand) { return ranges_[operand].low >= 0; });
  }

  bool adds_many(const Node& node) const {
    return node.as<op::Reduce>() &&
           element_count(graph_[node.operands[0]].shape) >= kManyTerms * element_count(node.shape);
  }

  // What the operands need for each element of the result to be right.
  Need need_for_each_element(const Node& node) const {
    if (only_moves(node)) return Need::kEachElement;
    if (node.as<op::Attention>()) return Need::kExactness;
    if (const auto* normalize = node.as<op::Normalize>()) {
      return normalize->kind == op::Normalize::Kind::kSoftmax ? Need::kNothing : Need::kExactness;
    }
    const std::optional<Fn> fn = function_of(node);
    if (!fn || fn == Fn::kAdd) {
      if (!has_no_negative_operand(node)) return Need::kExactness;
      return adds_many(node) ? Need::kNothing : Need::kEachElement;
    }
    switch (*fn) {
      case Fn::kExp:
      case Fn::kSigmoid:
        return Need::kNothing;
      case Fn::kSub:
        // Both terms of a variance come from one tensor, whose rounding it just takes in.
        return traits_[node.operands[0]].is_energy && traits_[node.operands[1]].is_energy
                   ? Need::kStorage
                   : Need::kExactness;
      case Fn::kAbs:
      case Fn::kNeg:
      case Fn::kSqrt:
      case Fn::kRsqrt:
      case Fn::kMul:
      case Fn::kDiv:
      case Fn::kPow:
      case Fn::kMin:
      case Fn::kMax:
      case Fn::kSelect:
      case Fn::kCast:
        return Need::kEachElement;
      default:
        return Need::kExactness;
    }
  }

  void pass_need(Value value) {
    const Node& node = graph_[value];
    Need need = found_[value].need;
    // What decides an integer or a truth value follows from the node's own needs.
    if (need != Need::kExactness && !is_float(node.type)) return;
    if (need == Need::kEachElement) need = need_for_each_element(node);
    if (need == Need::kStorage && !node.as<op::Elementwise>() && !only_moves(node)) return;
    demand_of_operands(node, need, found_[value].reason);
  }

  // A slight change of the operand may change the result altogether. If only labels or masks come
  // of that, it happens at near ties, which any rounding decides.
  void add_needs_of_jump(Value value, std::string_view reason) {
    const Need need = traits_[value].reaches_float_output ? Need::kExactness : Need::kStorage;
    for (const Value operand : graph_[value].operands) {
      if (is_float(graph_[operand].type)) demand(operand, need, reason);
    }
  }

  // Whether the comparison only joins two pieces of a function, as in x < 0 ? a * x : x.
  bool is_seamless(Value value) const {
    const Value a = graph_[value].operands[0];
    const Value b = graph_[value].operands[1];
    const auto is_infinite = [&](Value v) {
      return ranges_[v].low == ranges_[v].high && std::isinf(ranges_[v].low);
    };
    if (a == b || is_infinite(a) || is_infinite(b)) return true;
    return std::all_of(users_[value].begin(), users_[value].end(), [&](Value user) {
      if (user == Graph::kCaller || function_of(graph_[user]) != Fn::kSelect) return false;
      const std::vector<Value>& choices = graph_[user].operands;
      const auto is_chosen = [&](Value v) { return v == choices[1] || v == choices[2]; };
      if (is_chosen(a) && is_chosen(b)) return true;
      return traits_[user].source == traits_[value].source &&
             ((is_chosen(a) && ranges_[b].size() == 0) || (is_chosen(b) && ranges_[a].size() == 0));
    });
  }

  // Whether it is gate * state, as in one step of an LSTM or a GRU.
  bool is_gated_state(Value value) const {
    const auto gates = [&](Value gate, Value state) {
      return traits_[gate].follows_product && ranges_[gate].low >= 0 && ranges_[gate].high <= 1 &&
             traits_[state].carries_input && traits_[gate].source != traits_[state].source;
    };
    const std::vector<Value>& factors = graph_[value].operands;
    return function_of(graph_[value]) == Fn::kMul &&
           (gates(factors[0], factors[1]) || gates(factors[1], factors[0]));
  }

  void add_needs_of_sum(const Node& node) {
    if (is_gated_state(node.operands[0]) || is_gated_state(node.operands[1])) {
      demand_of_operands(node, Need::kExactness, "it feeds a recurrent state");
    }
    const std::vector<Value> variables = variables_of(node);
    const auto is_offset = [&](Value v) { return ranges_.censuses[v].size >= kLargeOffset; };
    const bool cancels = (variables.size() == 2 && function_of(node) == Fn::kSub) ||
                         std::any_of(node.operands.begin(), node.operands.end(), is_offset);
    if (cancels) demand_of_operands(node, Need::kStorage, "a difference may cancel it");
  }

  void add_needs_of_function(Value value, Fn fn) {
    const Node& node = graph_[value];
    const Value a = node.operands.front();
    const Value b = node.operands.back();
    const bool is_gate = traits_[value].is_gate;
    switch (fn) {
      case Fn::kAbs:
      case Fn::kNeg:
      case Fn::kMul:
      case Fn::kSelect:
      case Fn::kNot:
      case Fn::kAnd:
      case Fn::kOr:
        break;
      case Fn::kAdd:
      case Fn::kSub:
        add_needs_of_sum(node);
        break;
      case Fn::kMin:
      case Fn::kMax:
        if (is_gate || being_quantized_[value]) break;
        for (const Value x : node.operands) limit(x, kSaturationLimit * ranges_[value].size());
        break;
      case Fn::kTanh:
      case Fn::kErf:
      case Fn::kAtan:
      case Fn::kSigmoid:
        if (!is_gate) limit(a, kSaturationLimit);
        break;
      case Fn::kExp:
      case Fn::kExpm1:
        if (!is_gate) limit(a, ranges_[a].high <= 0 ? kSoftmaxLimit : kExponentLimit);
        break;
      case Fn::kSin:
      case Fn::kCos:
      case Fn::kSinh:
      case Fn::kCosh:
        limit(a, kExponentLimit);
        break;
      case Fn::kSqrt:
        demand(a, Need::kStorage, "it feeds a root");
        break;
      case Fn::kLog:
      case Fn::kLog1p:
        demand(a, fn == Fn::kLog || ranges_[a].low >= 0 ? Need::kEachElement : Need::kExactness,
               "it feeds a logarithm");
        break;
      case Fn::kDiv:
      case Fn::kRsqrt:
        demand(b, Need::kEachElement, "it feeds a divisor");
        break;
      case Fn::kPow:
        demand(b, Need::kExactness, "it feeds an exponent");
        if (ranges_[b].low < 0.5 || ranges_[b].high > 4) {
          demand(a, Need::kEachElement, "it feeds a steep power");
        }
        break;
      case Fn::kEqual:
      case Fn::kLess:
      case Fn::kLessEqual:
        if (!is_seamless(value)) add_needs_of_jump(value, "it feeds a comparison");
        break;
      case Fn::kCast:
        if (!is_float(node.type)) add_needs_of_jump(value, "it becomes an integer");
        break;
      case Fn::kRoundHalfEven:
      case Fn::kRoundHalfAway:
        if (being_quantized_[value]) break;
        [[fallthrough]];
      case Fn::kFloor:
      case Fn::kCeil:
      case Fn::kSign:
      case Fn::kRemainder:
        add_needs_of_jump(value, "it feeds a function with steps");
        break;
      default:
        demand_of_operands(node, Need::kExactness, "it feeds a steep function");
    }
  }

  // One of several outputs that carries an input on, in an input's shape, may come back as that
  // input. Its roundings would then add up from call to call.
  void add_needs_of_states() {
    if (graph_.outputs.size() < 2) return;
    for (const Value output : graph_.outputs) {
      const auto is_alike = [&](Value input) {
        return graph_[input].shape == graph_[output].shape;
      };
      if (traits_[output].carries_input &&
          std::any_of(graph_.inputs.begin(), graph_.inputs.end(), is_alike)) {
        demand(output, Need::kStorage, "it may be state");
      }
    }
  }

  // A mask that leaves with floats is there to pick among them, or to have them ranked.
  void add_needs_of_outputs() {
    const std::vector<Value>& outputs = graph_.outputs;
    const auto is_mask = [&](Value v) {
      return graph_[v].type == DType::kBool && traits_[v].follows_product;
    };
    const auto holds_floats = [&](Value v) { return is_float(graph_[v].type); };
    if (std::none_of(outputs.begin(), outputs.end(), is_mask) ||
        std::none_of(outputs.begin(), outputs.end(), holds_floats)) {
      return;
    }
    for (const Value v : outputs) demand(v, Need::kExactness, "a mask picks among the outputs");
  }

  void add_own_needs(Value value) {
    const Node& node = graph_[value];
    if (!has_precision_rules(node)) {
      demand_of_operands(node, Need::kExactness, "it feeds an operation that is done in fp32");
    } else if (const auto fn = function_of(node)) {
      add_needs_of_function(value, *fn);
    } else if (const auto* reduce = node.as<op::Reduce>()) {
      if (!is_float(node.type)) add_needs_of_jump(value, "it decides an index");
      if (reduce->kind == op::Reduce::Kind::kProduct) {
        demand_of_operands(node, Need::kEachElement, "it feeds a long product");
      }
    } else if (const auto* normalize = node.as<op::Normalize>()) {
      using Kind = op::Normalize::Kind;
      if (normalize->kind == Kind::kSoftmax || normalize->kind == Kind::kLogSoftmax) {
        limit(node.operands[0], kSoftmaxLimit);
      } else if (!traits_[value].follows_product) {
        demand_of_operands(node, Need::kExactness, "a normalization may cancel it");
      }
    } else if (node.as<op::Attention>()) {
      // These are the masks. The kernel watches the products of queries and keys by itself.
      for (size_t i = 3; i < node.operands.size(); ++i) limit(node.operands[i], kSoftmaxLimit);
    }
  }

  const Graph& graph_;
  const Ranges& ranges_;
  std::vector<std::vector<Value>> users_;
  std::vector<bool> being_quantized_;
  std::vector<Sensitivity> found_;
  std::vector<Traits> traits_;
};

}  // namespace

std::vector<Sensitivity> find_sensitivities(const Graph& graph, const Ranges& ranges,
                                            std::vector<Sensitivity> given) {
  return Analysis(graph, ranges, std::move(given)).run();
}

bool has_precision_rules(const Node& node) {
  return !node.op || only_moves(node) || is_product(node) || node.as<op::Elementwise>() ||
         node.as<op::Pool>() || node.as<op::Reduce>() || node.as<op::Normalize>() ||
         node.as<op::Resample>() || node.as<op::Attention>();
}

}  // namespace clpace
