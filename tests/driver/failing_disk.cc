// For LD_PRELOAD: writing a file under CLPACE_TEST_FAILING_FOLDER gets half way, and then the disk
// is full or, if CLPACE_TEST_KILL is set, the process is killed.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool is_on_failing_disk(int descriptor) {
  const char* folder = std::getenv("CLPACE_TEST_FAILING_FOLDER");
  std::array<char, 32> link{};
  std::array<char, PATH_MAX> path{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  return folder != nullptr && readlink(link.data(), path.data(), path.size() - 1) > 0 &&
         std::strncmp(path.data(), folder, std::strlen(folder)) == 0;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) ssize_t write(int descriptor, const void* data,
                                                                size_t size) {
  if (!is_on_failing_disk(descriptor)) return syscall(SYS_write, descriptor, data, size);
  if (lseek(descriptor, 0, SEEK_CUR) == 0) return syscall(SYS_write, descriptor, data, size / 2);
  if (std::getenv("CLPACE_TEST_KILL") != nullptr) std::raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}
