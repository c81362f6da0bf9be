#pragma once

#include "compiler/assemble.h"
#include "compiler/compile.h"
#include "compiler/repertoire.h"

namespace clpace {

// The kernel that asks least of the device: tiny groups, no local memory, no extension.
Selection portable_selection(const Task& task, const Target& target);

// Picks the kernels of one program.
class Selector {
 public:
  Selector(const Target& target, const TuningTable& tuning, const CompileOptions& options)
      : target_(target), tuning_(tuning), options_(options) {}

  // The tuned choice if there is one, and otherwise the most promising.
  Selection select(const Task& task);
  // Whether a task with a prologue should run as one launch.
  bool joins(const Task& joined) const;
  // Whether an attention should take over the copies into its cache.
  bool extends_cache(const Task& joined) const;

 private:
  Selection select_afresh(const Task& task, const std::string& signature);
  Selection select_by_estimate(const Task& task, const std::string& signature);
  Selection select_for_draft(const Task& task, const std::string& signature);
  bool should_join(const Task& joined) const;

  // With a repertoire. These are in select_again.cc.
  Selection select_again(const Task& task, const std::string& signature);
  const Repertoire::Entry* fitting_entry(const Task& task, const Repertoire::Site& site) const;
  void wish_for_better(const Task& task, const std::string& signature, Repertoire::Site& site,
                       const Repertoire::Entry& in_use);
  // The choice that was tuned for the nearest sizes, if those are near.
  const Choice* carried_tuning(const std::string& signature,
                               const std::vector<Choice>& choices) const;

  Restriction restriction_on(const std::string& signature) const;
  // Those that the driver and the doctor have not ruled out.
  std::vector<Choice> allowed_choices(const Task& task, const std::string& signature) const;
  // Of those, the ones that an estimate decides among.
  std::vector<Choice> likely_choices(const Task& task, std::vector<Choice> choices) const;
  std::optional<Choice> allowed_choice(const Task& task, const std::string& signature,
                                       const std::string& name) const;
  bool allows(const Choice& choice, const Restriction& restriction) const;
  std::optional<Choice> tuned_choice(const Task& task, const std::string& signature) const;

  const Target& target_;
  const TuningTable& tuning_;
  const CompileOptions& options_;
  std::set<std::string> kernels_in_use_;
  // What wish_for_better has listed, for the layers that repeat.
  std::map<std::string, std::vector<Choice>> listed_;
};

}  // namespace clpace
