#include "opencl/process.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/error.h"

namespace clpace::cl {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestDelay = 60s;
constexpr auto kTimeToExit = 3s;

std::atomic<int> delays = 0;
std::atomic<bool> is_exiting = false;

bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

// Python aborts if a thread returns to it from C++ while it exits, so the thread gives the exit
// time to end. Not for ever: the exit may be about to join it.
void end_delay() {
  --delays;
  if (is_exiting) std::this_thread::sleep_for(kTimeToExit);
}

// `exit` destroys its own thread's objects before any static one. A handler given to `atexit`
// would come too late, after the objects that the driver made during the compile.
struct ExitWatch {
  ~ExitWatch() {
    if (is_forked || !is_main_thread()) return;
    is_exiting = true;
    const auto deadline = std::chrono::steady_clock::now() + kLongestDelay;
    while (delays > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(5ms);
    }
  }
};

[[gnu::constructor]] void watch_for_exit() { thread_local const ExitWatch watch; }

}  // namespace

void watch_for_forks() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
}

void require_unforked() {
  if (!is_forked) return;
  fail(
      "this process is a fork of one that had opened OpenCL, and drivers do not survive a fork. "
      "Start workers with multiprocessing's \"spawn\" method, or fork before clpace is first used");
}

ExitDelay::ExitDelay() {
  require_unforked();
  if (is_main_thread()) {
    watch_for_exit();
    return;
  }
  ++delays;
  if (!is_exiting) return;
  end_delay();
  fail("the process is exiting");
}

ExitDelay::~ExitDelay() {
  if (!is_main_thread()) end_delay();
}

}  // namespace clpace::cl
