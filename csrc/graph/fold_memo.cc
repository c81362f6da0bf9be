#include "graph/fold_memo.h"

#include "base/hash.h"
#include "graph/describe.h"
#include "graph/memo.h"

namespace clpace {
namespace {

// An entry that so many translations have not asked for belongs to other sizes.
constexpr int64_t kScopesKept = 3;

thread_local FoldMemo* in_use = nullptr;

// A small constant, such as a scale, is made anew each time, and so is named by its content.
std::string identity_of(const Constant& constant) {
  const auto& [type, view, storage, coding] = constant;
  std::string layout = cat(' ', name_of(type), view.shape, view.strides);
  if (element_count(view.shape) == 0) return layout;
  if (coding) layout += cat(view.offset, ' ', key_of(*coding));
  const auto [first, last] = view.extent();
  const View span = stored_span(constant).view;
  const std::byte* start = storage.get() + span.offset;
  if (last - first + 1 >= kElementsWorthAMemo)
    return cat(layout, '@', reinterpret_cast<uintptr_t>(start));
  return layout + digest(start, span.shape[0]);
}

}  // namespace

FoldMemo::Scope::Scope(FoldMemo& memo) {
  ++memo.scopes_;
  in_use = &memo;
}

FoldMemo::Scope::~Scope() {
  auto& entries = in_use->entries_;
  for (auto entry = entries.begin(); entry != entries.end();) {
    const bool is_stale = in_use->scopes_ - entry->second.last_scope >= kScopesKept;
    entry = is_stale ? entries.erase(entry) : std::next(entry);
  }
  in_use = nullptr;
}

Constant FoldMemo::result_of(const Node& node, const std::vector<Constant>& operands,
                             const Make& make) {
  if (in_use == nullptr || !node.op || element_count(node.shape) < kElementsWorthAMemo)
    return make();
  std::string key =
      cat(name_of(*node.op), ' ', attributes_of(*node.op), ' ', name_of(node.type), node.shape);
  for (const Constant& operand : operands) key += identity_of(operand);
  return in_use->recall(key, operands, make);
}

Constant FoldMemo::content_of(const void* tensor, const Make& make) {
  if (in_use == nullptr) return make();
  return in_use->recall(cat(reinterpret_cast<uintptr_t>(tensor)), {}, make);
}

Constant FoldMemo::recall(const std::string& key, const std::vector<Constant>& operands,
                          const Make& make) {
  auto entry = entries_.find(key);
  if (entry == entries_.end()) {
    Constant result = make();
    // A ConstantMemo keeps its answers only for storage that has an owner.
    if (result.storage.use_count() == 0)
      result.storage = {std::make_shared<char>(), result.storage.get()};
    entry = entries_.emplace(key, Entry{std::move(result), operands}).first;
  }
  entry->second.last_scope = scopes_;
  return entry->second.result;
}

}  // namespace clpace
