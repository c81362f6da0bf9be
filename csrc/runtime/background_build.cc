#include "runtime/background_build.h"

#include "base/error.h"
#include "opencl/process.h"

namespace clpace {

BackgroundBuild::BackgroundBuild(Backend& backend, std::vector<std::string> sources) {
  backend.log()(LogLevel::kInfo, "building faster kernels in the background");
  const auto build = [&backend](const std::vector<std::string>& all) {
    try {
      const cl::ExitDelay delay;
      backend.kernels().prepare(all);
      return true;
    } catch (const Error& error) {
      backend.log()(LogLevel::kInfo, "keeping the kernels in use, because ", error.what());
      return false;
    }
  };
  outcome_ = std::make_unique<std::future<bool>>(std::async(build, std::move(sources)));
}

BackgroundBuild::~BackgroundBuild() {
  // A fork does not have the thread that the future would wait for.
  [[maybe_unused]] const auto* abandoned = cl::is_forked ? outcome_.release() : nullptr;
}

bool BackgroundBuild::is_over() const {
  return outcome_->wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
}

bool BackgroundBuild::has_succeeded() { return outcome_->get(); }

}  // namespace clpace
