#pragma once

#include <stdexcept>

#include "base/text.h"

namespace clpace {

// A failure whose message is written for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Work that clpace cannot compute correctly. Front ends answer by leaving it to the runtime, and
// report the message as the reason.
class Unsupported : public Error {
 public:
  using Error::Error;
};

template <typename... Parts>
[[noreturn]] void fail(const Parts&... message) {
  throw Error(cat(message...));
}

template <typename... Parts>
[[noreturn]] void decline(const Parts&... reason) {
  throw Unsupported(cat(reason...));
}

template <typename... Parts>
void require(bool supported, const Parts&... reason) {
  if (!supported) decline(reason...);
}

}  // namespace clpace
