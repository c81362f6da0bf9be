// Usage: fuzz_seeded NAME CASES. Runs a fuzzer on random bytes, the same on every run.
#include <algorithm>
#include <cstdio>
#include <random>

#include "base/error.h"
#include "targets.h"

using namespace clpace;

int main(int count, char** arguments) {
  const auto all = fuzz::fuzzers();
  const auto fuzzer = std::find_if(all.begin(), all.end(), [&](const fuzz::Fuzzer& candidate) {
    return count == 3 && candidate.name == arguments[1];
  });
  if (fuzzer == all.end()) {
    std::fputs("usage: fuzz_seeded readers|tflite|onnx CASES\n", stderr);
    return 2;
  }
  const int64_t cases = parse_integer(arguments[2]).value_or(0);
  fuzz::Reached reached;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::string bytes(600, '\0');
  for (int64_t number = 0; number < cases; ++number) {
    for (char& byte : bytes) byte = static_cast<char>(random());
    fuzz::Dice dice(bytes);
    try {
      fuzzer->run(dice, reached);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a fine answer
    } catch (const std::exception& fault) {
      std::fputs(cat("case ", number, ": ", fault.what(), '\n').c_str(), stderr);
      return 1;
    }
  }
  fuzz::Reached missed = fuzzer->reachable();
  for (const std::string& name : reached) missed.erase(name);
  std::puts(cat("reached ", reached.size(), "; missed: ", join(missed, " ")).c_str());
  // A fuzzer whose cases are all refused at the door would pass without testing anything.
  return missed.size() * 10 <= reached.size() ? 0 : 1;
}
