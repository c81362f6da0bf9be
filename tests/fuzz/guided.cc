// The entry point for libFuzzer. CLPACE_FUZZER names the fuzzer.
#include "base/error.h"
#include "targets.h"

using namespace clpace;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const fuzz::Fuzzer fuzzer = [] {
    for (const fuzz::Fuzzer& candidate : fuzz::fuzzers()) {
      if (candidate.name == environment("CLPACE_FUZZER")) return candidate;
    }
    fail("set CLPACE_FUZZER to readers, tflite or onnx");
  }();
  fuzz::Dice dice({reinterpret_cast<const char*>(data), size});
  fuzz::Reached reached;
  try {
    fuzzer.run(dice, reached);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a fine answer
  }
  return 0;
}
