// EPContext models. In one, a node stands for each partition, and names its entry in a precompiled
// file. That file is an attribute of the first node, or lies beside the model.
#pragma once

#include <filesystem>

#include "ort/reader.h"

namespace clpace::ort {

inline constexpr const char* kProviderName = "ClpaceExecutionProvider";
inline constexpr const char* kGraphPrefix = "graph/";

// The session's entries that begin with "ep.context_".
struct ContextSettings {
  bool generates = false;
  bool embeds = false;
  std::filesystem::path model_path;  // of the EPContext model; may be empty
  std::string name_prefix;

  // Ignores any other key. Throws Error.
  void read(const std::string& key, const std::string& value);
};

// Makes the nodes for one graph's partitions.
class ContextWriter {
 public:
  // The backend must be recording.
  ContextWriter(ContextSettings settings, std::shared_ptr<Backend> backend, const OrtGraph* graph);

  // If its sizes are fixed, runs the partition until its flush schedule has settled.
  void add(const Model& partition, const OrtNode* fused);
  // One node for each partition. Writes the file, unless it is embedded.
  std::vector<Owned<OrtNode>> finish() &&;

 private:
  struct Part {
    std::string name;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::shared_ptr<Plan> plan;  // holds the weights on the device
  };

  ContextSettings settings_;
  std::shared_ptr<Backend> backend_;
  std::filesystem::path file_;
  std::vector<Part> parts_;
  Archive::Entries graphs_;
};

// Whether it is an EPContext node that clpace wrote.
bool is_own_context(const Node& node);

// Turns such nodes back into partitions.
class ContextReader {
 public:
  struct Saved {
    Model model;  // with the node's names for the tensors at its edge
    std::shared_ptr<Backend> backend;
  };

  // `session` gives the device and the options.
  ContextReader(ContextSettings settings, std::shared_ptr<Backend> session)
      : settings_(std::move(settings)), session_(std::move(session)) {}

  // Each takes a graph and the model of it, which is one such node. All are opened before any is
  // loaded. Both throw an Error that names the node or the file.
  void open(const OrtGraph* graph, const Model& outer);
  Saved load(const Model& outer) const;

 private:
  struct File {
    std::shared_ptr<const Precompiled> content;
    std::shared_ptr<Backend> backend;
  };

  std::filesystem::path locate(const OrtGraph* graph, const std::string& name) const;

  ContextSettings settings_;
  std::shared_ptr<Backend> session_;
  std::map<std::string, File> files_;  // by checksum
};

}  // namespace clpace::ort
