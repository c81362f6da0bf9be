#include "runtime/probe.h"

#include "graph/builder.h"
#include "runtime/plan.h"

namespace clpace {

void probe_driver(const std::shared_ptr<Backend>& backend) {
  Builder builder;
  builder.output(builder.apply(Fn::kNeg, {builder.input(DType::kF32, {4})}));
  const Plan plan(backend, std::move(builder).finish(), {});
}

}  // namespace clpace
