#pragma once

#include <map>
#include <set>

#include "kernels/variant.h"

namespace clpace {

// The kernels that one graph has been given, at all the sizes for which it has been compiled.
// Compiling with it keeps to those, so that a new size needs no build.
class Repertoire {
 public:
  struct Entry {
    Choice choice;
    Launch::ChosenBy chosen_by;
    // That it was chosen for. A scale is a range of sizes: see scale_of.
    int scale;
  };

  // One task of the graph, at any size.
  struct Site {
    // All that decides whether a variant can run the task, short of the sizes.
    std::string kind;
    std::map<int, Entry> by_scale;
    // The scales at which all of the task's choices have been weighed.
    std::set<int> weighed;
    // Whether it is run together with its prologue.
    std::optional<bool> joins;

    void add(const Entry& entry) { by_scale.insert_or_assign(entry.scale, entry); }
    std::vector<const Entry*> nearest_first(int scale) const;
  };

  // A kernel that would be much better at some scale, and has yet to be built.
  struct Wish {
    Site* site;
    Entry entry;
    std::string source;

    void grant() const { site->add(entry); }
  };

  Site& site_of(const Task& task, std::string_view signature);

  std::vector<Wish> wishes;

 private:
  std::map<std::string, Site> sites_;
};

// It goes up by one each time that the task's work is quadrupled.
int scale_of(const Task& task);

// A signature taken apart into the sizes that may change and all the rest, which includes the
// shapes of weights and the sizes that are 1.
struct OpenSignature {
  explicit OpenSignature(std::string_view signature);

  // The largest ratio of two sizes, for a signature with the same rest.
  double distance_to(const OpenSignature& other) const;

  std::string rest;
  std::vector<int64_t> sizes;
};

}  // namespace clpace
