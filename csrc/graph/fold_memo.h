#pragma once

#include <functional>
#include <map>
#include <string>

#include "graph/graph.h"

namespace clpace {

// The large constants that were made from a model's weights. With it, a model that is translated
// again for other sizes neither converts nor hashes its weights again. Whatever the model's
// constants borrow must stay as it is for as long as this is used.
class FoldMemo {
 public:
  // While one lives, its thread uses the memo. One at a time for each memo.
  class Scope {
   public:
    explicit Scope(FoldMemo& memo);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
  };

  // These give what `make` does, which outside a scope they simply call.
  using Make = std::function<Constant()>;
  // The node's value, given these operands.
  static Constant result_of(const Node& node, const std::vector<Constant>& operands,
                            const Make& make);
  // The content of the model's tensor that this address stands for.
  static Constant content_of(const void* tensor, const Make& make);

 private:
  struct Entry {
    Constant result;
    // While these live, their addresses name them.
    std::vector<Constant> operands;
    int64_t last_scope = 0;
  };

  Constant recall(const std::string& key, const std::vector<Constant>& operands, const Make& make);

  std::map<std::string, Entry> entries_;
  int64_t scopes_ = 0;
};

}  // namespace clpace
