#include "lowering/cache_fusion.h"

#include <algorithm>
#include <set>

namespace clpace {
namespace {

constexpr int kKeyAxis = 2;

// The axes from the outermost in memory to the innermost.
Axes memory_order(const View& view) {
  Axes order = identity_order(view.shape.size());
  const auto step = [&](int axis) { return view.strides[axis].value(); };
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return step(a) > step(b); });
  return order;
}

View keys_of(const View& whole, Size first, Size count) {
  Shape shape = whole.shape;
  shape[kKeyAxis] = count;
  return whole.sliced({0, 0, first, 0}, Shape(4, 1), shape);
}

// How many of the whole's keys a part has room for. Its axes may come in any order.
std::optional<Size> key_count(const View& part, const View& whole) {
  const Size for_each_key = whole.shape[0] * whole.shape[1] * whole.shape[3];
  Shape counts = part.shape;
  counts.emplace_back(1);
  for (const Size count : counts) {
    if (stays_equal(count * for_each_key, element_count(part.shape))) return count;
  }
  return std::nullopt;
}

// What the task copies into `part`, in that view's shape, if it does nothing else.
std::optional<Operand> source_of(const Task& copy, const View& part) {
  const Epilogue& epilogue = copy.epilogue;
  if (copy.op || epilogue.terms.size() != 1 || epilogue.operands.size() != 1) return std::nullopt;
  const Axes own_order = memory_order(copy.output.view);
  const Axes order = memory_order(part);
  const View wanted = part.transposed(order);
  const auto written = copy.output.view.transposed(own_order).reshaped(wanted.shape);
  const auto read = epilogue.operands[0].view.transposed(own_order).reshaped(wanted.shape);
  if (!written || !read || !stays_equal(written->offset, wanted.offset)) return std::nullopt;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (wanted.shape[axis] != 1 && written->strides[axis] != wanted.strides[axis])
      return std::nullopt;
  }
  return epilogue.operands[0].viewed(read->transposed(inverse_order(order)));
}

class CacheFusion {
 public:
  CacheFusion(const Lowered& lowered, size_t attention)
      : lowered_(lowered), attention_(attention), joined_(lowered.tasks[attention]) {}

  bool join() {
    return joined_.inputs[0].shape()[2] == 1 && add_parts(joined_.inputs[1]) &&
           add_parts(joined_.inputs[2]) && is_unseen_meanwhile();
  }

  const Task& joined() const { return joined_; }
  const std::set<size_t>& copies() const { return copies_; }

 private:
  // New keys that their producer has put in place are read there.
  bool add_parts(const Operand& whole) {
    if (whole.constant || lowered_.tensors[whole.tensor].role == Tensor::Role::kScratch)
      return false;
    const std::optional<Operand> past = take_copy(whole, 0);
    if (!past || past->shape()[kKeyAxis] >= whole.shape()[kKeyAxis]) return false;
    const Size first = past->shape()[kKeyAxis];
    const Size rest = whole.shape()[kKeyAxis] - first;
    const std::optional<Operand> fresh = take_copy(whole, first, rest);
    joined_.cache_parts.push_back(*past);
    joined_.cache_parts.push_back(fresh.value_or(whole.viewed(keys_of(whole.view, first, rest))));
    return true;
  }

  // The source of the copy that writes the keys from `first` on.
  std::optional<Operand> take_copy(const Operand& whole, Size first,
                                   std::optional<Size> count = {}) {
    for (size_t i = lowered_.tensors[whole.tensor].first_launch; i < attention_; ++i) {
      const Task& task = lowered_.tasks[i];
      if (task.output.tensor != whole.tensor || copies_.count(i) > 0) continue;
      const std::optional<Size> own = key_count(task.output.view, whole.view);
      if (!own || (count && !stays_equal(*own, *count))) continue;
      std::optional<Operand> source = source_of(task, keys_of(whole.view, first, *own));
      if (!source || source->constant || source->tensor == whole.tensor) continue;
      copies_.insert(i);
      joined_.values.insert(joined_.values.begin(), task.values.begin(), task.values.end());
      for (const int origin : task.origins) {
        if (std::count(joined_.origins.begin(), joined_.origins.end(), origin) == 0)
          joined_.origins.push_back(origin);
      }
      return source;
    }
    return std::nullopt;
  }

  // The copies now end with the attention, so nothing may read the cache before that.
  bool is_unseen_meanwhile() const {
    const Operand& keys = joined_.inputs[1];
    const Operand& values = joined_.inputs[2];
    int reads = 0;
    for (size_t i = *copies_.begin(); i <= attention_; ++i) {
      for_each_read(lowered_.tasks[i], [&](const Operand& read) {
        reads += read.tensor == keys.tensor || read.tensor == values.tensor ? 1 : 0;
      });
    }
    return reads == 2 && (keys.tensor != values.tensor || are_apart(keys.view, values.view));
  }

  static bool are_apart(const View& a, const View& b) {
    return a.extent().second < b.extent().first || b.extent().second < a.extent().first;
  }

  const Lowered& lowered_;
  size_t attention_;
  Task joined_;
  std::set<size_t> copies_;
};

}  // namespace

void fuse_cache_copies(Lowered& lowered, const std::function<bool(const Task&)>& pays) {
  std::set<size_t> taken;
  for (size_t i = 0; i < lowered.tasks.size(); ++i) {
    if (!lowered.tasks[i].as<op::Attention>()) continue;
    CacheFusion fusion(lowered, i);
    if (!fusion.join() || !pays(fusion.joined())) continue;
    lowered.tasks[i] = fusion.joined();
    taken.insert(fusion.copies().begin(), fusion.copies().end());
  }
  if (taken.empty()) return;
  std::vector<Task> tasks;
  for (size_t i = 0; i < lowered.tasks.size(); ++i) {
    if (taken.count(i) == 0) tasks.push_back(std::move(lowered.tasks[i]));
  }
  lowered.tasks = std::move(tasks);
  lowered.mark_lifetimes();
}

}  // namespace clpace
