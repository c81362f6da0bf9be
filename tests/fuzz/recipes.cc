#include "recipes.h"

#include <map>

#include "base/error.h"

namespace clpace::fuzz {

Cook::Cook(Dice& dice, Operands& operands)
    : dice_(dice),
      operands_(operands),
      care_(dice.pick<size_t>({256, 64, 32, 16})),
      size_(dice.pick({1, 1, 2, 2, 4, 5, 0})) {}

std::vector<std::optional<MadeUp>> Cook::operands(const std::string& words) {
  std::vector<std::optional<MadeUp>> all;
  for (const std::string& word : split(words, ' ')) {
    std::optional<MadeUp>& made = all.emplace_back();
    if (!slips()) {
      if (word != "-") made = operand(word);
    } else if (!dice_.one_in(4)) {
      made = operands_.next();
    }
  }
  return all;
}

std::string Cook::choice(const std::string& options) {
  const std::vector<std::string> all = split(options, '|');
  return all.size() == 1 ? all[0] : all[dice_.below(all.size())];
}

std::vector<int64_t> Cook::integers(const std::string& list) {
  std::vector<int64_t> values;
  for (const std::string& item : split(list, ',')) {
    values.push_back(slips() ? operands_.odd_integer() : integer(item));
  }
  return values;
}

std::vector<float> Cook::reals(const std::string& list) {
  std::vector<float> values;
  for (const std::string& item : split(list, ',')) {
    values.push_back(slips() ? operands_.odd_real() : std::stof(choice(item)));
  }
  return values;
}

MadeUp Cook::operand(const std::string& word) {
  static const std::map<char, DType> types = {
      {'b', DType::kBool}, {'c', DType::kF32}, {'f', DType::kF32}, {'i', DType::kI32},
      {'l', DType::kI64},  {'u', DType::kU8},  {'v', DType::kF32}};
  MadeUp made{word[0] == 't' ? operands_.type() : types.at(word[0])};
  made.is_complex = word[0] == 'c';
  made.is_variable = word[0] == 'v';
  const size_t sign = word.find('=');
  const std::string head = word.substr(0, sign);
  if (head.size() > 2) {
    for (const std::string& item : split(head.substr(2), ',')) {
      made.shape.push_back(slips() ? operands_.odd_size() : integer(item));
    }
  }
  if (sign == std::string::npos) return made;

  made.contents = operands_.contents(made.type, made.shape);
  if (!made.contents) return made;
  // The last value fills the rest.
  const auto filled = [&](auto values) {
    const auto last = values.back();
    values.resize(element_count(made.shape), last);
    return Constant::of(made.shape, values, made.type);
  };
  const std::string list = word.substr(sign + 1);
  made.contents = is_float(made.type) ? filled(reals(list)) : filled(integers(list));
  return made;
}

int64_t Cook::integer(const std::string& options) {
  const std::string chosen = choice(options);
  return chosen == "n" ? size_ : std::stoll(chosen);
}

}  // namespace clpace::fuzz
