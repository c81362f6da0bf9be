#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "ort/ep_context.h"
#include "ort/saved_model.h"
#include "ort/selection.h"

namespace clpace::ort {
namespace {

namespace fs = std::filesystem;

std::string title_of(const Node& node) { return cat("the EPContext node '", node.name, '\''); }

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path way = path.lexically_relative(folder);
  return !way.empty() && *way.begin() != "..";
}

fs::path without_links(const fs::path& path) {
  std::error_code ignored;  // an empty path is within no folder
  return fs::weakly_canonical(fs::absolute(path), ignored);
}

// By position, since the model's own tensors may have been renamed, or have lost their readers.
void connect(Model& model, const Node& node) {
  const Subgraph edge = Subgraph::of(model, identity_order(model.nodes.size()));
  const auto match = [&](const auto& saved, const auto& given, bool are_outputs) {
    if (saved.size() != given.size()) fail("it has other inputs or outputs than were saved");
    for (size_t i = 0; i < saved.size(); ++i) {
      if (!given[i] || given[i]->type != saved[i]->type) {
        fail("it has another type for ", saved[i]->name, " than was saved");
      }
      auto& tensor = const_cast<Tensor&>(*saved[i]);
      tensor.name = given[i]->name;
      if (are_outputs) tensor.is_graph_output = given[i]->is_graph_output;
    }
  };
  match(edge.inputs, node.inputs, false);
  match(edge.outputs, node.outputs, true);
}

}  // namespace

bool is_own_context(const Node& node) {
  return node.op == kContextOperator && node.text("source", "") == kProviderName;
}

void ContextReader::open(const OrtGraph* graph, const Model& outer) {
  const Node& node = outer.nodes.at(0);
  if (!node.flag("main_context", true)) return;
  std::string data = read_context_data(nodes_of(graph).at(0));
  const auto content = std::make_shared<const Precompiled>(
      node.flag("embed_mode", true) ? Archive::of(std::move(data), "the data of " + title_of(node))
                                    : Archive::open(locate(graph, data)));

  Options options = session_->options();
  if (!options.names_precision) options.compiler.precision = content->manifest().precision;
  // A model that is being compiled again belongs to the session's recording.
  files_[content->archive().checksum()] = {
      content, settings_.generates
                   ? session_
                   : std::make_shared<Backend>(options, session_->device(), content)};
}

fs::path ContextReader::locate(const OrtGraph* graph, const std::string& name) const {
  fs::path model = get(api().Graph_GetModelPath, graph);
  if (model.empty()) model = settings_.model_path;
  if (model.empty()) {
    fail("the EPContext model has no path, so its file cannot be found. Give the model's path in ",
         "ep.context_file_path");
  }
  // A download cache may link both files to another folder.
  const fs::path folder = fs::absolute(model).parent_path();
  const fs::path file = folder / name;
  const fs::path target = without_links(file);
  if (name.empty() || contains(name, {"\0", 1}) || fs::path(name).is_absolute() ||
      !is_within(file.lexically_normal(), folder.lexically_normal()) ||
      !(is_within(target, without_links(folder)) ||
        is_within(target, without_links(model).parent_path()))) {
    constexpr size_t kMostShown = 200;
    fail("the EPContext model is refused: its file ", dump_json(name.substr(0, kMostShown)),
         " is not inside its folder");
  }
  return file;
}

ContextReader::Saved ContextReader::load(const Model& outer) const {
  const Node& node = outer.nodes.at(0);
  try {
    // The user's prefix, the file's checksum, and the partition's number.
    const std::string name = node.text("partition_name", "");
    const size_t mark = name.rfind('_');
    const auto file = mark == std::string::npos || mark < kDigestLength
                          ? files_.end()
                          : files_.find(name.substr(mark - kDigestLength, kDigestLength));
    if (files_.empty()) fail("no node has its data");
    if (file == files_.end()) {
      fail(files_.begin()->second.content->archive().title(), " was made for another model");
    }
    const Archive& archive = file->second.content->archive();
    Model model = load_model(
        std::make_shared<const std::string>(archive.read(kGraphPrefix + name.substr(mark + 1))));
    check_definitions(model.nodes);
    connect(model, node);
    return {std::move(model), file->second.backend};
  } catch (const Error& error) {
    fail(title_of(node), " is refused: ", error.what());
  }
}

}  // namespace clpace::ort
