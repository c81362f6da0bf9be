#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "layer/follower.h"

namespace clpace::layer {
namespace {

// A program is written as text: a letter is a kernel, '|' a flush, and '!' a visible command. It
// ends in a wait. Returns the same text for what reaches the driver.
std::string pass(Follower& follower, std::string_view program) {
  std::string seen;
  for (const char call : program) {
    if (call == '!') {
      follower.note_visible_command();
    } else if (call == '|') {
      if (!follower.before_own_flush()) continue;
      follower.after_flush();
    } else {
      const Follower::Launch launch = follower.before_launch(call);
      if (launch.flush_first) {
        seen += '|';
        follower.after_flush();
      }
      if (launch.is_last) follower.after_last_launch();
    }
    seen += call;
  }
  follower.before_implicit_flush();
  follower.after_wait();
  return seen;
}

Follower having_seen(const char* policy, const std::vector<std::string_view>& loop) {
  Follower follower(parse_flush_policy(policy));
  for (int turn = 0; turn < 6; ++turn) {
    for (const std::string_view program : loop) pass(follower, program);
  }
  return follower;
}

TEST_CASE("layer: a sequence is left alone until it has come four times") {
  Follower follower(parse_flush_policy("2"));
  for (int turn = 0; turn < 4; ++turn) CHECK(pass(follower, "a|b|c|d|e|") == "a|b|c|d|e|");
  CHECK(pass(follower, "a|b|c|d|e|") == "ab|cd|e|");
}

TEST_CASE("layer: a pass that departs from its sequence gets its flushes back") {
  for (const auto& [program, seen] :
       {std::pair{"a|b|x|y|z", "ab|x|y|z"}, {"a|b|c|d|e|f", "abcd|e|f"}, {"a|b|c|d", "abcd"}}) {
    Follower follower = having_seen("never", {"a|b|c|d"});
    const std::string actual = pass(follower, program);
    const std::string expected = seen;
    CHECK(actual == expected);
  }
}

TEST_CASE("layer: a visible command keeps the next flush, wherever it first appears") {
  Follower follower = having_seen("never", {"a|b|c|d"});
  CHECK(pass(follower, "a|!b|c|d") == "a!b|c|d");
}

TEST_CASE("layer: sequences that take turns and begin alike are each paced") {
  Follower follower = having_seen("2", {"abcde", "abcde", "abxy", "q"});
  CHECK(pass(follower, "abcde") == "ab|cd|e");
  CHECK(pass(follower, "abcde") == "ab|cd|e");
  CHECK(pass(follower, "abxy") == "ab|xy");
  CHECK(follower.report()["sequences"].size() == 2);
}

TEST_CASE("layer: a sequence outlasts any number of passes that never come again") {
  Follower follower = having_seen("2", {"abcd"});
  for (size_t length = 2; length < 300; ++length) {
    CHECK(pass(follower, std::string(length, 'x')).size() == length);
    CHECK(pass(follower, "abcd") == "ab|cd");
  }
}

}  // namespace
}  // namespace clpace::layer
