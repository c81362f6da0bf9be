#pragma once

#include <functional>

#include "ort/abi.h"
#include "runtime/plan.h"

namespace clpace::ort {

// Lets ONNX Runtime 1.25 and later list the provider's kernels in its profiles.
void offer_profiler(abi::Provider& provider);

// To be called as a run starts, before its nodes. A run that was refused has left its event open,
// and that profiler may be another session's, or gone.
void forget_open_events();
// Whether ONNX Runtime is profiling the node that this thread is computing.
bool is_profiled();
// Calls `run`, which runs the plan, and adds its kernels to those profiles.
void profile(Plan& plan, const std::function<void()>& run);

}  // namespace clpace::ort
