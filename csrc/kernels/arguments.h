#pragma once

#include <variant>

#include "lowering/openness.h"
#include "program/program.h"

namespace clpace {

// One task's kernel, before it is part of a program.
struct KernelCall {
  // The weights of a later launch, which this one brings into the cache, and the word that counts
  // their bytes.
  struct Upcoming {
    size_t bytes_word;
  };

  std::string source;
  std::vector<std::variant<int /*tensor*/, Weights, Upcoming>> memory;
  std::vector<Size> words;
  // Their positions count from the task's first.
  std::vector<Watch> watches;
  int64_t group_size = 1;
  Grid groups = {1, 1, 1};
};

// Collects the arguments of a kernel. Each method returns the OpenCL C expression that reads what
// it was given. So no value from a model becomes source text, and one compiled kernel serves many
// layers and shapes.
class Arguments {
 public:
  explicit Arguments(Openness openness = Openness::kNone) : openness_(openness) {}
  Openness openness() const { return openness_; }

  std::string word(Size value);
  // Its low 32 bits, for arithmetic that wraps.
  std::string low_word(Size value);
  std::string real(float value);
  std::string scalar(const Constant& constant);
  // A Divisor of common.cl, for a positive value.
  std::string divisor(Size value);
  // The offset of the view's element number `index`, not counting the view's own offset.
  std::string offset(const View& view, const std::string& index);

  // A parameter of this type: a pointer or an image.
  std::string memory(const std::string& type,
                     std::variant<int, Weights, KernelCall::Upcoming> what);
  // A `global const char*` into the one buffer that a kernel's own constants share.
  std::string bundled(const Constant& constant, const Packing& packing);
  // The last arguments of addends.cl's functions.
  std::string addends(int count, int64_t stride);
  bool has_addends() const { return has_addends_; }
  // The pointer to the upcoming weights, and their size.
  std::pair<std::string, std::string> upcoming();

  // The call, whose source so far defines KERNEL, PARAMS and ARGS. Words that the device would not
  // take as arguments go into a buffer.
  KernelCall finish(int max_parameter_bytes) &&;

 private:
  std::string multiplier_and_shift(Size divisor);

  std::string move_words_to_memory(size_t kept);

  Openness openness_;
  bool has_addends_ = false;
  KernelCall call_;
  Weights bundle_;
  // The types and the names of the parameters.
  std::vector<std::pair<std::string, std::string>> parameters_;
};

}  // namespace clpace
