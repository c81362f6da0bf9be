#include "ort/logger.h"

#include <algorithm>

#include "ort/api.h"

namespace clpace::ort {

// ONNX Runtime's severities run the other way: verbose, info, warning, error and fatal.
Log log_through(const OrtLogger* logger) {
  const int severity = std::min(get(api().Logger_GetLoggingSeverityLevel, logger), abi::kLogError);
  const auto write = [logger](LogLevel level, const std::string& line) {
    // A file may be written in the background after the session has freed its logger.
    if (!Callback::is_running()) return false;
    const Owned<OrtStatus> failure(
        api().Logger_LogMessage(logger, abi::kLogError - static_cast<int>(level), line.c_str(),
                                __FILE__, __LINE__, "clpace"),
        api().ReleaseStatus);
    return failure == nullptr;
  };
  return Log(static_cast<LogLevel>(abi::kLogError - severity), write);
}

}  // namespace clpace::ort
