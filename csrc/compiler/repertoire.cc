#include "compiler/repertoire.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"

namespace clpace {

std::vector<const Repertoire::Entry*> Repertoire::Site::nearest_first(int scale) const {
  std::multimap<int, const Entry*> by_distance;
  for (const auto& [own, entry] : by_scale) by_distance.emplace(std::abs(own - scale), &entry);
  std::vector<const Entry*> entries;
  entries.reserve(by_distance.size());
  for (const auto& [distance, entry] : by_distance) entries.push_back(entry);
  return entries;
}

Repertoire::Site& Repertoire::site_of(const Task& task, std::string_view signature) {
  std::string kind = OpenSignature(signature).rest;
  for (const Operand& input : task.inputs) {
    const Format& format = input.format;
    kind += cat(' ', name_of(format.type), format.quantization ? "q" : "");
  }
  if (const auto* conv = task.as<op::Conv>()) kind += cat(' ', conv->groups, ' ', conv->pad_value);
  Site& site = sites_[cat(task.origins, kind)];
  site.kind = std::move(kind);
  return site;
}

int scale_of(const Task& task) {
  const int64_t results = element_count(task.output.shape()).value();
  return std::ilogb(std::max<int64_t>({task.operations.value(), results, 1})) / 2;
}

OpenSignature::OpenSignature(std::string_view signature) {
  const bool is_product = contains(signature, " conv ") || contains(signature, " matmul ");
  int operands = 0;
  bool is_in_shape = false;
  for (size_t at = 0; at < signature.size(); ++at) {
    const char letter = signature[at];
    if (letter == '[') {
      const std::string_view type = signature.substr(signature.rfind(' ', at) + 1);
      const bool is_constant = starts_with(type, "constant") || starts_with(type, "codes");
      const bool is_weights = ++operands == 2 && is_product && is_constant;
      is_in_shape = !is_weights;
    }
    if (letter == ']') is_in_shape = false;
    if (is_in_shape && letter >= '0' && letter <= '9') {
      const char* end = signature.data() + signature.size();
      at = std::from_chars(&signature[at], end, sizes.emplace_back()).ptr - signature.data() - 1;
      rest += sizes.back() == 1 ? '1' : 'n';
    } else if (letter != '*') {
      rest += letter;
    }
  }
}

double OpenSignature::distance_to(const OpenSignature& other) const {
  double ratio = 1;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto [small, large] = std::minmax(sizes[i], other.sizes[i]);
    ratio = std::max(ratio, static_cast<double>(large) / static_cast<double>(small));
  }
  return ratio;
}

}  // namespace clpace
