// Matrix products, and Einsum.
#include <algorithm>
#include <cctype>

#include "ort/operators/layers.h"

namespace clpace::ort {
namespace {

Value gemm(Call& c) {
  const auto operand = [&](size_t index, const char* transposed) {
    const bool transposes = c.node.flag(transposed) && c.b.rank(c[index]) >= 2;
    return transposes ? compose::transpose_matrices(c.b, c[index]) : c[index];
  };
  const auto scaled = [&](Value x, const char* attribute) {
    const float factor = c.node.real(attribute, 1);
    return factor == 1 ? x : c.with(Fn::kMul, x, factor);
  };
  const Value left = operand(0, "transA");
  const Value product = scaled(multiply_matrices(c.b, left, operand(1, "transB")), "alpha");
  if (!c.has(2) || c.node.real("beta", 1) == 0) return product;
  return c.apply(Fn::kAdd, product, scaled(c[2], "beta"));
}

constexpr std::string_view kEllipsis = "...";
// The labels of the axes that an ellipsis stands for, which align at the right.
constexpr std::string_view kUnnamed = "01234567";
static_assert(kUnnamed.size() == kMaxRank);

// A tensor with one character for each axis.
struct Term {
  Value value;
  std::string labels;
};

struct Equation {
  std::vector<std::string> operands;
  std::optional<std::string> result;
};

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

template <typename Predicate>
std::string those(std::string labels, Predicate keep) {
  labels.erase(std::remove_if(labels.begin(), labels.end(), std::not_fn(keep)), labels.end());
  return labels;
}

Equation parse(const Node& node) {
  const std::string text = those(node.text("equation", ""), [](char c) { return c != ' '; });
  const size_t arrow = text.find("->");
  Equation equation{split(text.substr(0, arrow), ',')};
  if (arrow != std::string::npos) equation.result = text.substr(arrow + 2);
  require(equation.operands.size() == node.inputs.size(), "the equation does not fit the inputs");
  for (const std::string& labels : equation.operands) {
    for (const char label : those(labels, [](char c) { return c != '.'; })) {
      require(std::isalpha(static_cast<unsigned char>(label)) != 0, "the equation is malformed");
      require(labels.find(label) == labels.rfind(label), "diagonals are not implemented");
    }
  }
  return equation;
}

std::string spell_out(std::string labels, size_t unnamed) {
  const size_t at = labels.find(kEllipsis);
  if (at == std::string::npos) return labels;
  return labels.replace(at, kEllipsis.size(), kUnnamed.substr(kUnnamed.size() - unnamed));
}

// Without an arrow, the result has the ellipsis and then the letters used once, in order.
std::string implied_result(const Equation& equation) {
  const std::string all = join(equation.operands, "");
  std::string once = those(all, [&](char c) { return c != '.' && all.find(c) == all.rfind(c); });
  std::sort(once.begin(), once.end());
  return cat(kEllipsis, once);
}

Axes axes_of(const Term& term, const std::string& labels) {
  Axes axes;
  for (const char label : labels) {
    require(has(term.labels, label), "no input has the axis ", label);
    axes.push_back(static_cast<int>(term.labels.find(label)));
  }
  return axes;
}

Shape sizes_of(const Builder& b, const Term& term, const std::string& labels) {
  return permute(b.shape(term.value), axes_of(term, labels));
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Term sum_all_but(Builder& b, const Term& term, const std::string& kept) {
  const Axes summed = axes_of(term, those(term.labels, [&](char c) { return !has(kept, c); }));
  return {b.reduce(term.value, op::Reduce::Kind::kSum, summed, false),
          those(term.labels, [&](char c) { return has(kept, c); })};
}

// Multiplies two terms, and sums over every axis that is not needed later.
Term contract(Builder& b, Term left, Term right, const std::string& needed) {
  left = sum_all_but(b, left, right.labels + needed);
  right = sum_all_but(b, right, left.labels + needed);
  const std::string shared = those(left.labels, [&](char c) { return has(right.labels, c); });
  const std::string batch = those(shared, [&](char c) { return has(needed, c); });
  const std::string inner = those(shared, [&](char c) { return !has(needed, c); });
  const std::string rows = those(left.labels, [&](char c) { return !has(shared, c); });
  const std::string columns = those(right.labels, [&](char c) { return !has(shared, c); });

  const auto common = [&](const std::string& labels) {
    return broadcast_shapes(sizes_of(b, left, labels), sizes_of(b, right, labels));
  };
  // As [batch..., own axes, inner axes], with the last two groups flattened.
  const auto as_matrices = [&](const Term& term, const std::string& own) {
    const Shape leading = sizes_of(b, term, batch);
    const Shape own_sizes = sizes_of(b, term, own);
    const Value ordered = b.transpose(term.value, axes_of(term, batch + own + inner));
    const Value full = b.broadcast(ordered, joined(joined(leading, own_sizes), common(inner)));
    return b.reshape(full,
                     joined(leading, {element_count(own_sizes), element_count(common(inner))}));
  };
  const Value left_matrices = as_matrices(left, rows);
  const Value product =
      b.matmul(left_matrices, compose::transpose_matrices(b, as_matrices(right, columns)));
  const Shape own_sizes = joined(sizes_of(b, left, rows), sizes_of(b, right, columns));
  return {b.reshape(product, joined(common(batch), own_sizes)), batch + rows + columns};
}

// One batched matrix product for each operand after the first.
Value einsum(Call& c) {
  const Equation equation = parse(c.node);
  std::vector<Term> terms;
  size_t most_unnamed = 0;
  for (const std::string& labels : equation.operands) {
    const Value value = c[terms.size()];
    const size_t rank = c.b.rank(value);
    const size_t unnamed = rank - std::min(spell_out(labels, 0).size(), rank);
    most_unnamed = std::max(most_unnamed, unnamed);
    terms.push_back({value, spell_out(labels, unnamed)});
    require(terms.back().labels.size() == rank, labels, " does not fit ", c.b.shape(value));
  }
  const std::string wanted =
      spell_out(equation.result.value_or(implied_result(equation)), most_unnamed);

  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = wanted;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contract(c.b, result, terms[i], needed);
  }
  result = sum_all_but(c.b, result, wanted);
  return c.b.transpose(result.value, axes_of(result, wanted));
}

}  // namespace

Value multiply_matrices(Builder& b, Value left, Value right) {
  Axes added;
  if (b.rank(left) == 1) {
    left = compose::insert_axis(b, left, 0);
    added.push_back(-2);
  }
  if (b.rank(right) == 1) {
    right = compose::insert_axis(b, right, 1);
    added.push_back(-1);
  }
  return compose::remove_axes(b, b.matmul(left, right), added);
}

Operators matmul_operators() {
  constexpr Operator::Check kCheck = [](const Node& node) { parse(node); };
  return {
      Operator{"Einsum", 12, 28, kFloat, einsum}.limited(kCheck, "no diagonals"),
      {"Gemm", 7, 29, kFloat, gemm},
      {"MatMul", 1, 13, kFloat, [](Call& c) { return multiply_matrices(c.b, c[0], c[1]); }},
  };
}

}  // namespace clpace::ort
