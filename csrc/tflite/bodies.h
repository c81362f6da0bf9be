#pragma once

#include "tflite/model.h"

// The subgraphs that nodes call. The runtime shows them only while the delegate is being applied.
namespace clpace::tflite {

// Those of an IF, a WHILE, a CALL_ONCE or a composite.
std::vector<int> subgraphs_called_by(const Operation& node);

// Another subgraph's context, which answers a delegate's questions for as long as this lives.
class AcquiredSubgraph {
 public:
  AcquiredSubgraph(abi::Context& from, int subgraph);
  ~AcquiredSubgraph();
  AcquiredSubgraph(const AcquiredSubgraph&) = delete;
  AcquiredSubgraph& operator=(const AcquiredSubgraph&) = delete;

  // Null if there is no such subgraph.
  abi::Context* get() const { return context_; }

 private:
  abi::Context& from_;
  int subgraph_;
  abi::Context* context_ = nullptr;
};

// Gives each IF and each composite its bodies, or the reason why they cannot be read.
void read_bodies(abi::Context& context, Model& model);

}  // namespace clpace::tflite
