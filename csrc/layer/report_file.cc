#include "layer/report_file.h"

#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace clpace::layer {
namespace {

constexpr const char* kFormat = "clpace-pace";
constexpr int kFormatVersion = 1;

struct CloseFile {
  void operator()(std::FILE* file) const {
    flock(fileno(file), LOCK_UN);  // A child that was forked meanwhile would keep the lock.
    std::fclose(file);
  }
};

}  // namespace

void update_report_file(const std::string& path, const Json& queues) try {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "a+e"));
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot write ", path, ": ", std::strerror(errno));
  };
  check(file && flock(fileno(file.get()), LOCK_EX) == 0 &&
        std::fseek(file.get(), 0, SEEK_END) == 0);

  Json report = {{"format", kFormat}, {"version", kFormatVersion}, {"processes", Json::object()}};
  if (std::ftell(file.get()) > 0) {
    check(std::fseek(file.get(), 0, SEEK_SET) == 0);
    report = Json::parse(file.get());
    if (report.at("format") != kFormat || report.at("version") != kFormatVersion) {
      fail(path, " is not a report that this version can add to");
    }
  }
  report.at("processes")[cat(getpid())] = {{"queues", queues}};
  check(ftruncate(fileno(file.get()), 0) == 0 && std::fseek(file.get(), 0, SEEK_SET) == 0 &&
        std::fputs((report.dump(2) + '\n').c_str(), file.get()) >= 0 &&
        std::fflush(file.get()) == 0);
} catch (const Json::exception& error) {
  fail(path, " is not a report: ", error.what());
}

}  // namespace clpace::layer
