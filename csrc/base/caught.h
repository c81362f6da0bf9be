#pragma once

#include <exception>
#include <new>

namespace clpace {

// Inside a `catch (...)`: what to tell the user. Valid until the handler ends.
inline const char* caught_message() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    // Drivers are written in C++ too.
    return "a library threw an exception of an unknown type";
  }
}

}  // namespace clpace
