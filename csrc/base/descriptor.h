#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace clpace {

// Owns an open file, or the -1 of a call that failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

 private:
  int number_;
};

// Repeats a read or a write until all the bytes have moved.
template <typename Move, typename Byte>
bool move_all(Move move, const Descriptor& file, Byte* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t step = move(file.get(), data + done, size - done);
    if (step == 0 || (step < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(step, 0);
  }
  return true;
}

}  // namespace clpace
