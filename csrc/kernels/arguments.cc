#include "kernels/arguments.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace clpace {
namespace {

constexpr size_t kWords = Launch::kWordsPerArgument;

int64_t shift_for(int64_t divisor, int64_t /*unused*/) {
  unsigned shift = 0;
  while ((uint64_t{1} << shift) < static_cast<uint64_t>(divisor)) ++shift;
  return shift;
}

int64_t multiplier_for(int64_t divisor, int64_t shift) {
  return (((uint64_t{1} << static_cast<unsigned>(shift)) - divisor) << 32U) / divisor + 1;
}

}  // namespace

std::string Arguments::word(Size value) {
  require(value >= INT32_MIN && value <= INT32_MAX, "an index would overflow 32 bits");
  const size_t index = call_.words.size();
  call_.words.push_back(value);
  return cat("words", index / kWords, ".s", "0123456789abcdef"[index % kWords]);
}

std::string Arguments::low_word(Size value) {
  return word(
      Size::of([](int64_t all, int64_t) { return int64_t{static_cast<int32_t>(all)}; }, value));
}

std::string Arguments::real(float value) {
  int32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return cat("as_float(", word(bits), ')');
}

std::string Arguments::scalar(const Constant& constant) {
  if (is_float(constant.type)) return real(constant.floats()[0]);
  const auto bits = static_cast<uint64_t>(constant.integers()[0]);
  std::string low = word(static_cast<int32_t>(bits));
  if (constant.type != DType::kI64) return low;
  return cat("upsample(", word(static_cast<int32_t>(bits >> 32U)), ", (uint)", low, ')');
}

std::string Arguments::multiplier_and_shift(Size divisor) {
  keep_answer(divisor > 0 && divisor <= INT32_MAX);
  const Size shift = Size::of(shift_for, divisor);
  const std::string first = low_word(Size::of(multiplier_for, divisor, shift));
  return cat(first, ", ", word(shift));
}

std::string Arguments::divisor(Size value) {
  const std::string first = word(value);
  return cat("(Divisor){", first, ", ", multiplier_and_shift(value), '}');
}

std::string Arguments::offset(const View& view, const std::string& index) {
  const View axes = view.collapsed();
  if (axes.shape.empty() || axes.strides == Shape{0}) return "0";
  // With q = index / (the sizes after it), an axis adds q times whatever the next axis overcounts.
  std::string sum = cat("(uint)", index, " * ", word(axes.strides.back()));
  Size inner = 1;
  for (size_t axis = axes.shape.size(); axis-- > 1;) {
    inner *= axes.shape[axis];
    sum += cat(" + (uint)quotient(", index, ", ", multiplier_and_shift(inner), ") * ");
    sum += low_word(axes.strides[axis - 1] - axes.shape[axis] * axes.strides[axis]);
  }
  return cat("(int)(", sum, ')');
}

std::string Arguments::memory(const std::string& type,
                              std::variant<int, Weights, KernelCall::Upcoming> what) {
  constexpr std::array kKinds = {"tensor", "weights", "upcoming"};
  parameters_.emplace_back(type, cat(kKinds[what.index()], parameters_.size()));
  call_.memory.push_back(std::move(what));
  return parameters_.back().second;
}

std::string Arguments::bundled(const Constant& constant, const Packing& packing) {
  return cat("(bundle + ", word(bundle_.add(constant, packing)), ')');
}

std::string Arguments::addends(int count, int64_t stride) {
  has_addends_ = true;
  const std::string first = word(count);
  return cat(first, ", ", word(stride));
}

std::pair<std::string, std::string> Arguments::upcoming() {
  std::string pointer = memory("global const char*", KernelCall::Upcoming{call_.words.size()});
  return {std::move(pointer), word(0)};
}

// Returns the macros that find them there.
std::string Arguments::move_words_to_memory(size_t kept) {
  const std::vector<int64_t> moved(call_.words.begin() + kept, call_.words.end());
  Weights words;
  words.add(Constant::of({moved.size()}, moved, DType::kI32), {{DType::kI32}});
  const std::string vectors = memory(cat("global const int", kWords, '*'), std::move(words));
  std::string macros;
  for (size_t i = kept; i < call_.words.size(); i += kWords) {
    macros += cat("#define words", i / kWords, ' ', vectors, '[', (i - kept) / kWords, "]\n");
  }
  call_.words.resize(kept);
  return macros;
}

KernelCall Arguments::finish(int max_parameter_bytes) && {
  if (!bundle_.parts.empty()) {
    parameters_.emplace_back("global const char*", "bundle");
    call_.memory.emplace_back(std::move(bundle_));
  }
  call_.words.resize(round_up(call_.words.size(), kWords));
  // Vectors are aligned to their size, and there must be room for one more pointer.
  constexpr int64_t kVectorBytes = kWords * sizeof(int32_t);
  const int64_t pointer_bytes = 8 * (static_cast<int64_t>(parameters_.size()) + 1);
  const size_t room =
      kWords * std::max<int64_t>((max_parameter_bytes - pointer_bytes) / kVectorBytes, 1);
  const std::string moved_words = call_.words.size() > room ? move_words_to_memory(room) : "";
  for (size_t i = 0; i < call_.words.size() / kWords; ++i) {
    parameters_.emplace_back(cat("int", kWords), cat("words", i));
  }

  // Only the entry point has `restrict`: some compilers trip over it in a function that they
  // inline.
  std::vector<std::string> restricted;
  std::vector<std::string> plain;
  std::vector<std::string> names;
  for (const auto& [type, name] : parameters_) {
    restricted.push_back(cat(type, type.back() == '*' ? " restrict " : " ", name));
    plain.push_back(cat(type, ' ', name));
    names.push_back(name);
  }
  call_.source =
      cat("#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) \\\n",
          "  void run(", join(restricted, ", "), ")\n#define PARAMS ", join(plain, ", "),
          "\n#define ARGS ", join(names, ", "), '\n', moved_words);
  return std::move(call_);
}

}  // namespace clpace
