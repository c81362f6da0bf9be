#include <doctest/doctest.h>

#include <random>

#include "base/text.h"
#include "compiler/repertoire.h"
#include "graph/formulas.h"
#include "graphs.h"

namespace clpace::testing {
namespace {

// Random arithmetic and branches on two sizes. Returns all that it computed.
Shape wander(Size x, Size y, unsigned seed) {
  std::mt19937 random(seed);
  Shape all = {x, y, 3, -4, 8};
  for (int step = 0; step < 12; ++step) {
    const Size a = all[random() % all.size()];
    const Size b = all[random() % all.size()];
    const std::array<std::function<Size()>, 9> ways = {
        [&] { return a + b; },
        [&] { return a - b; },
        [&] { return a > -9999 && a < 9999 ? a * (b % 50) : a; },
        [&] { return b == 0 ? a : a / b; },
        [&] { return b == 0 ? a : a % b; },
        [&] { return ceil_div(8 * a, 4); },
        [&] { return larger(a, b); },
        [&] { return std::min(a, b); },
        [&] { return random() % 8 == 0 ? Size(int64_t{a}) : a * 2; }};
    all.push_back(ways[random() % ways.size()]());
  }
  return all;
}

}  // namespace

TEST_CASE("sizes: where its conditions hold, a formula has the value of the code that made it") {
  int admitted = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Formulas formulas;
    const Size x = formulas.given(2 + seed % 7, true, "x");
    const Size y = formulas.given(2 + seed % 5, true, "y");
    Shape results = formulas.recording([&] { return wander(x, y, seed); });
    for (const auto& [a, b] : {std::pair{0, 1}, {2, 2}, {3, 8}, {8, 3}, {7, 7}, {64, 5}, {4, 99}}) {
      if (!formulas.evaluate({a, b})) continue;
      ++admitted;
      formulas.update_all(results);
      REQUIRE_MESSAGE(cat(results) == cat(wander(a, b, seed)), seed);
    }
  }
  CHECK(admitted > 400);
}

TEST_CASE("sizes: equal polynomials need no condition, and a conversion pins") {
  Formulas formulas;
  const Size n = formulas.given(6, true, "n");
  const Size m = formulas.given(10, true, "m");
  formulas.recording([&] {
    CHECK(((n + 1) * (m * 64) / (n + 1) == 64 * m));
    CHECK((ceil_div(n * 768, 4) % 192 == 0));
    CHECK(!stays_equal(n, 6));
  });
  CHECK(formulas.evaluate({7, 3}));
  CHECK(!formulas.evaluate({1, 3}));
  CHECK(formulas.objection() == "it needs n >= 2");
  CHECK(formulas.recording([&] { return cat(m * 2); }) == "6");
  CHECK(formulas.evaluate({9, 3}));
  CHECK(!formulas.evaluate({9, 4}));
  CHECK(formulas.objection() == "it needs m = 3");
}

TEST_CASE("sizes: a decoder's program holds for other lengths, on every device") {
  for (const char* name : {"intel-cpu", "mali-g610-rusticl", "adreno-660-rusticl", "nvidia-h200"}) {
    for (const Precision precision : {Precision::kFp32, Precision::kFp16}) {
      for (const bool is_prompt : {false, true}) {
        INFO(cat(name, ' ', name_of(precision), is_prompt ? " prompt" : " token"));
        Repertoire repertoire;
        CompileOptions options{precision};
        options.repertoire = &repertoire;
        Formulas formulas;
        const Size length = formulas.given(is_prompt ? 20 : 1, true, "length");
        const Size past = formulas.given(9, true, "past");
        formulas.recording(
            [&] { compile(decoder_layer(length, past), recorded_device(name), {}, options); });
        for (int64_t other = 2; other <= 300; ++other) {
          const bool holds = formulas.evaluate({is_prompt ? 4 + other % 97 : 1, other});
          CHECK_MESSAGE(holds, formulas.objection());
          if (!holds) break;
        }
      }
    }
  }
}

}  // namespace clpace::testing
