#pragma once

#include <optional>

#include "flush/cost_model.h"
#include "flush/drift.h"
#include "flush/run.h"

namespace clpace {

// Under one schedule, a device that changed its clock looks like one that changed its price for a
// batch. A few runs in turn with a very different schedule tell them apart, at far less cost than
// learning again.
class SpotCheck {
 public:
  struct Verdict {
    DriftReading reading;
    bool holds;  // Whether the model, rescaled by it, predicts both schedules.
  };

  SpotCheck(const Schedule& usual, int kernels);

  const RunOrder& order() const { return is_rivals_turn() ? rival_.order : usual_.order; }

  // Takes the run that followed order(). Gives the result after the last one.
  std::optional<Verdict> record(const CostModel& model, const RunTrace& trace);

 private:
  struct Side {
    RunOrder order;
    RunWindow runs;
  };

  bool is_rivals_turn() const { return rival_.runs.size() == usual_.runs.size(); }

  Side usual_;
  Side rival_;
};

}  // namespace clpace
