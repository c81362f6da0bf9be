#include "kernels/template.h"

#include <mutex>
#include <unordered_map>

#include "base/error.h"

namespace clpace {
namespace {

std::string_view last_word(std::string_view text) { return text.substr(text.rfind(' ') + 1); }

class Expander {
 public:
  explicit Expander(Definitions definitions) : definitions_(std::move(definitions)) {}

  void add_file(std::string_view name) {
    constexpr std::string_view kInclude = "#include \"";
    constexpr std::string_view kGiven = "GIVEN ";
    text_ += cat("\n// ---- ", name, '\n');
    for (std::string_view rest = kernel_files().at(name); !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(line.size() + 1);
      if (starts_with(line, kInclude)) {
        add_file(line.substr(kInclude.size(), line.size() - kInclude.size() - 1));
      } else if (starts_with(line, kGiven)) {
        add_definition(line.substr(kGiven.size(), line.find(';') - kGiven.size()));
      } else {
        (text_ += line) += '\n';
      }
    }
    text_ += cat("// ---- end of ", name, "\n\n");
  }

  std::string finish() && {
    if (!definitions_.empty()) fail("the kernel does not declare ", definitions_.begin()->first);
    return std::move(text_);
  }

 private:
  void add_definition(std::string_view declaration) {
    const size_t open = declaration.find('(');
    const std::string_view name = last_word(declaration.substr(0, open));
    const auto entry = definitions_.find(name);
    if (entry == definitions_.end()) fail("the kernel needs a definition of ", name);
    const std::string definition = std::move(definitions_.extract(entry).mapped());
    if (open != std::string_view::npos) {
      add_function(declaration, definition);
    } else if (starts_with(declaration, "file ")) {
      if (!definition.empty()) add_file(definition);
    } else if (starts_with(declaration, "type ")) {
      text_ += cat("typedef ", definition, ' ', name, ";\n");
    } else {
      text_ += cat("#define ", name, ' ', definition, '\n');
    }
  }

  void add_function(std::string_view head, const std::string& body) {
    std::vector<std::string> parameters = split(head.substr(0, head.rfind(')')), ',');
    if (contains(parameters[0], "(PARAMS")) parameters.erase(parameters.begin());
    const bool is_short = !contains(body, "\n");
    text_ += cat("INLINE ", head, is_short ? " { " : " {\n  ");
    for (size_t at = 0; at < body.size(); ++at) {
      if (body[at] == '$') {
        text_ += last_word(parameters.at(body[++at] - '1'));
      } else {
        text_ += body[at];
      }
    }
    text_ += is_short ? " }\n" : "\n}\n";
  }

  Definitions definitions_;
  std::string text_;
};

}  // namespace

std::string expand_template(std::string_view file, Definitions definitions) {
  // Most launches repeat a kernel: of an earlier layer, or of the same layer at another size.
  constexpr size_t kMostKept = 256;
  static std::mutex mutex;
  static auto& kept = *new std::unordered_map<std::string, std::string>();  // outlives exit
  std::string key(file);
  for (const auto& [name, definition] : definitions)
    (((key += '\0') += name) += '\0') += definition;
  const std::lock_guard lock(mutex);
  if (const auto known = kept.find(key); known != kept.end()) return known->second;

  Expander expander(std::move(definitions));
  expander.add_file("common.cl");
  expander.add_file(file);
  if (kept.size() == kMostKept) kept.clear();
  return kept.emplace(std::move(key), std::move(expander).finish()).first->second;
}

}  // namespace clpace
