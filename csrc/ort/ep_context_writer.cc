#include <climits>

#include "ort/ep_context.h"
#include "ort/saved_model.h"
#include "ort/translate.h"
#include "runtime/rehearsal.h"

namespace clpace::ort {
namespace {

namespace fs = std::filesystem;

bool parse_switch(const std::string& key, const std::string& value) {
  if (value != "0" && value != "1") fail("invalid ", key, " \"", value, "\". Valid values: 0, 1");
  return value == "1";
}

// Beside the EPContext model, which by default is named after its source.
fs::path file_for(fs::path model, const OrtGraph* graph) {
  const bool is_named = !model.empty();
  if (!is_named) model = get(api().Graph_GetModelPath, graph);
  if (model.empty()) {
    fail("clpace has no folder for the EPContext model's file. Set ep.context_file_path, or set ",
         "ep.context_embed_mode to 1");
  }
  // Any other ending stays, or model.v1 and model.v2 would share a file.
  if (!is_named || model.extension() == ".onnx") model.replace_extension();
  return model += is_named ? ".clpace" : "_ctx.clpace";
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

// Owns attributes until a node takes them, which leaves nulls here.
class Attributes {
 public:
  Attributes() = default;
  ~Attributes() {
    for (OrtOpAttr* attribute : list_) api().ReleaseOpAttr(attribute);
  }
  Attributes(const Attributes&) = delete;
  Attributes& operator=(const Attributes&) = delete;

  void add(const char* name, int64_t number) {
    check(api().CreateOpAttr(name, &number, 1, abi::kInt, &list_.emplace_back()));
  }
  void add(const char* name, const std::string& text) {
    if (text.size() > INT_MAX) fail("a model cannot embed 2 GiB. Set ep.context_embed_mode to 0");
    check(api().CreateOpAttr(name, text.data(), static_cast<int>(text.size()), abi::kString,
                             &list_.emplace_back()));
  }

  std::vector<OrtOpAttr*>& list() { return list_; }

 private:
  std::vector<OrtOpAttr*> list_;
};

}  // namespace

void ContextSettings::read(const std::string& key, const std::string& value) {
  if (key == "ep.context_enable") generates = parse_switch(key, value);
  if (key == "ep.context_embed_mode") embeds = parse_switch(key, value);
  if (key == "ep.context_file_path") model_path = value;
  if (key == "ep.context_node_name_prefix") name_prefix = value;
}

ContextWriter::ContextWriter(ContextSettings settings, std::shared_ptr<Backend> backend,
                             const OrtGraph* graph)
    : settings_(std::move(settings)),
      backend_(std::move(backend)),
      file_(settings_.embeds ? fs::path() : file_for(settings_.model_path, graph)) {
  if (api().CreateNode == nullptr) fail("this build of ONNX Runtime writes no EPContext model");
}

void ContextWriter::add(const Model& partition, const OrtNode* fused) {
  graphs_[cat(kGraphPrefix, parts_.size())] = save_model(partition);
  const Subgraph subgraph = Subgraph::of(partition, identity_order(partition.nodes.size()));
  // ONNX Runtime knows by the name which node is replaced.
  Part& part = parts_.emplace_back(
      Part{get(api().Node_GetName, fused), names_of(subgraph.inputs), names_of(subgraph.outputs)});
  if (const auto arguments = fixed_arguments(subgraph)) {
    const Graph graph = translate(subgraph, *arguments);
    part.plan = std::make_shared<Plan>(backend_, graph, names_of(subgraph.nodes));
    rehearse(*part.plan, graph);
  } else {
    backend_->log()(LogLevel::kInfo, "a partition has open sizes, so its kernels are built as it ",
                    "runs, unless the option precompiled supplies them");
  }
}

std::vector<Owned<OrtNode>> ContextWriter::finish() && {
  graphs_.merge(backend_->recording()->entries());
  const std::string sealed = Archive::seal(graphs_);
  graphs_.clear();
  if (!settings_.embeds) replace_file(file_, sealed);

  std::vector<Owned<OrtNode>> nodes;
  for (const Part& part : parts_) {
    Attributes attributes;
    attributes.add("source", kProviderName);
    attributes.add("ep_sdk_version", CLPACE_VERSION);
    attributes.add("partition_name",
                   cat(settings_.name_prefix, Archive::checksum_of(sealed), '_', nodes.size()));
    attributes.add("embed_mode", int64_t{settings_.embeds});
    attributes.add("main_context", int64_t{nodes.empty()});
    if (nodes.empty() && settings_.embeds) attributes.add(kContextData, sealed);
    if (nodes.empty() && !settings_.embeds) attributes.add(kContextData, file_.filename());
    OrtNode* node = nullptr;
    check(api().CreateNode("EPContext", "com.microsoft", part.name.c_str(),
                           pointers_to(part.inputs).data(), part.inputs.size(),
                           pointers_to(part.outputs).data(), part.outputs.size(),
                           attributes.list().data(), attributes.list().size(), &node));
    nodes.emplace_back(node, api().ReleaseNode);
  }
  return nodes;
}

}  // namespace clpace::ort
