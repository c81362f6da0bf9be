// Gives every tensor a place in memory, such that concatenations, reshapes and transposes need no
// launch where a view can do their work, and turns the fused groups into tasks.
#include <algorithm>
#include <map>

#include "lowering/epilogue_fusion.h"
#include "lowering/quantization.h"
#include "lowering/task.h"

namespace clpace {
namespace {

// Up to this many channels, a kernel reads a planar image about as fast as an interleaved one.
constexpr int64_t kFewChannels = 4;

bool suits_vector_loads(const View& view) {
  if (view.shape.empty()) return true;
  const auto is_aligned = [](Size elements) {
    return !(elements % 4).is_open() && elements % 4 == 0;
  };
  return view.strides.back() == 1 && is_aligned(view.offset) &&
         std::all_of(view.strides.begin(), view.strides.end() - 1, is_aligned);
}

// Whether an index of a gather may be out of range.
bool may_miss(const Task& task) {
  const std::optional<Constant>& indices = task.inputs[1].constant;
  if (!indices) return true;
  const std::vector<int64_t> all = indices->integers();
  const auto [least, most] = std::minmax_element(all.begin(), all.end());
  const Size length = task.inputs[0].shape()[task.as<op::Gather>()->axis];
  return *least < 0 || length.is_open() || *most >= length;
}

// Whether every kernel for the node reads this operand through its view, even if it is a constant.
bool is_read_in_place(const Node& node, size_t index, DType type) {
  return (node.as<op::Attention>() && index >= 3) || (node.as<op::MatMul>() && index == 0) ||
         (node.as<op::Gather>() && !is_float(type)) || node.as<op::Recurrence>();
}

Epilogue::Term size_term(Size size, DType type) {
  Epilogue::Term term{Epilogue::Term::Kind::kSize, type};
  term.size = size;
  return term;
}

class Lowering {
 public:
  Lowering(const Graph& graph, DType float_storage, Treatments treatments, bool uses_bytes)
      : graph_(graph),
        float_storage_(float_storage),
        treatments_(std::move(treatments)),
        uses_bytes_(uses_bytes),
        users_(graph.users()),
        being_quantized_(values_being_quantized(graph)),
        places_(graph.size()),
        written_by_producer_(graph.size()),
        pads_in_place_(graph.size()) {
    treatments_.resize(graph.size());
  }

  Lowered run() && {
    for (const Value input : graph_.inputs) {
      places_[input] = allocate({graph_[input].type}, graph_[input].shape, Tensor::Role::kInput);
    }
    std::vector<std::pair<Value, Operand>> copied_outputs;
    for (const Value output : graph_.outputs) {
      const Node& node = graph_[output];
      const Operand place = allocate({node.type}, node.shape, Tensor::Role::kOutput);
      if (!claim(output, place)) copied_outputs.emplace_back(output, place);
    }
    for (Value value = graph_.size(); value-- > 0;) {
      if (!users_[value].empty()) place_operands(value);
    }

    const auto groups = fuse_epilogues(graph_, [&](Value pad) { return can_pad_in_place(pad); });
    for (const std::vector<Value>& group : groups) {
      for (const Value member : group) {
        pads_in_place_[member] =
            member != group.back() && graph_[member].as<op::Pad>() && can_pad_in_place(member);
      }
    }
    for (Value value = 0; value < graph_.size(); ++value) {
      if (users_[value].empty()) continue;
      if (!groups[value].empty()) compute(groups[value]);
      if (is_reindexing(graph_[value])) reindex(value);
      if (graph_[value].as<op::Concat>()) concatenate(value);
      if (graph_[value].as<op::Sizes>()) store_sizes(value);
    }
    for (const auto& [value, place] : copied_outputs) copy(read(value), place, value);
    lowered_.input_count = static_cast<int>(graph_.inputs.size());
    lowered_.output_count = static_cast<int>(graph_.outputs.size());
    lowered_.mark_lifetimes();
    return std::move(lowered_);
  }

 private:
  bool is_multiplied(Value value) const {
    return std::any_of(users_[value].begin(), users_[value].end(), [&](Value user) {
      return user != Graph::kCaller &&
             (graph_[user].as<op::Conv>() || graph_[user].as<op::MatMul>());
    });
  }

  bool multiplies_levels(const std::vector<Value>& group) const {
    return std::any_of(group.begin(), group.end(), [&](Value value) {
      return graph_[value].as<op::MatMul>() && graph_[graph_[value].operands[0]].levels;
    });
  }

  // In which a value is kept between launches.
  Format scratch_format(Value value) const {
    const Node& node = graph_[value];
    const std::optional<Format> bytes = node.levels ? byte_format(*node.levels) : std::nullopt;
    // A half would round scaled steps, which only a product forgives.
    const bool is_scaled = node.levels && node.levels->scale != 1;
    if (bytes && (uses_bytes_ || (is_scaled && !is_multiplied(value)))) return *bytes;
    const bool is_small = bytes && node.levels && node.levels->scale <= 1;
    const bool is_wide = (node.levels && !bytes) || !treatments_[value].wide_storage.empty();
    const bool may_narrow =
        node.type == DType::kF32 && !is_wide && (is_small || !being_quantized_[value]);
    return {may_narrow ? float_storage_ : node.type};
  }

  Operand allocate(const Format& format, const Shape& shape, Tensor::Role role) {
    lowered_.tensors.push_back(
        {role, element_count(shape) * format.element_bytes(), -1, -1, format});
    return {format, View::dense(shape), static_cast<int>(lowered_.tensors.size()) - 1};
  }

  Operand allocate_scratch(Value value, const Shape& shape) {
    Operand place = allocate(scratch_format(value), shape, Tensor::Role::kScratch);
    if (graph_[value].type == DType::kF32) lowered_.tensors.back().float_value = value;
    return place;
  }

  Operand place_of(Value value) {
    std::optional<Operand>& place = places_[value];
    if (!place) place = allocate_scratch(value, graph_[value].shape);
    return *place;
  }

  Operand read(Value value) {
    const std::optional<Constant>& constant = graph_[value].constant;
    if (!constant) return place_of(value);
    const Operand once = Operand::of(constant->without_open_repeats());
    return once.viewed(once.view.broadcast_to(constant->view.shape));
  }

  // A kernel may pack a constant input in its own way, and then takes all of it, as it is.
  Operand main_input(const Node& node, size_t index) {
    const Value value = node.operands[index];
    const std::optional<Constant>& constant = graph_[value].constant;
    Operand operand = read(value);
    if (!operand.constant || is_read_in_place(node, index, operand.format.type)) return operand;
    // The batches of a matrix product may repeat their weights any number of times.
    const Shape& shape = operand.shape();
    const Shape packed(node.as<op::MatMul>() ? shape.end() - 2 : shape.begin(), shape.end());
    if (constant && !packed.is_open()) return Operand::of(*constant);
    places_[value] = allocate_scratch(value, operand.shape());
    copy(operand, place_of(value), value);
    return place_of(value);
  }

  // Has the value produced at `place`, unless that would slow down its other readers.
  bool claim(Value value, const Operand& place) {
    const bool harmless =
        users_[value].size() == 1 || place.view.is_dense() || suits_vector_loads(place.view);
    if (!graph_[value].op || places_[value] || !harmless) return false;
    places_[value] = place;
    return true;
  }

  std::vector<Operand> concat_parts(Value value) {
    const Node& node = graph_[value];
    const int axis = node.as<op::Concat>()->axis;
    const Operand whole = place_of(value);
    Shape corner(node.shape.size(), 0);
    std::vector<Operand> parts;
    for (const Value operand : node.operands) {
      const Shape& shape = graph_[operand].shape;
      parts.push_back(whole.viewed(whole.view.sliced(corner, Shape(shape.size(), 1), shape)));
      corner[axis] += shape[axis];
    }
    return parts;
  }

  // Whether a reshape or transpose should be laid out as it is, instead of viewing its operand.
  bool wants_own_layout(Value value) const {
    const Node& node = graph_[value];
    const Node& operand = graph_[node.operands[0]];
    if (const auto* transpose = node.as<op::Transpose>()) {
      const bool read_as_image =
          std::any_of(users_[value].begin(), users_[value].end(), [&](Value user) {
            return user != Graph::kCaller && graph_[user].as<op::Conv>() &&
                   graph_[user].operands[0] == value;
          });
      return read_as_image && node.shape.back() > kFewChannels &&
             View::dense(operand.shape).transposed(transpose->order).strides.back() != 1;
    }
    const auto* transpose = operand.as<op::Transpose>();
    return transpose != nullptr && !View::dense(graph_[operand.operands[0]].shape)
                                        .transposed(transpose->order)
                                        .reshaped(node.shape);
  }

  // The backward step: where a node only moves data, its operands are produced in the right place.
  void place_operands(Value value) {
    const Node& node = graph_[value];
    if (node.as<op::Concat>()) {
      const std::vector<Operand> parts = concat_parts(value);
      for (size_t i = 0; i < parts.size(); ++i) {
        written_by_producer_[value].push_back(claim(node.operands[i], parts[i]));
      }
    } else if (node.as<op::Reshape>() || node.as<op::Transpose>()) {
      if (!places_[value] && !wants_own_layout(value)) return;
      const Operand place = place_of(value);
      const auto* transpose = node.as<op::Transpose>();
      const std::optional<View> view = transpose != nullptr
                                           ? place.view.transposed(inverse_order(transpose->order))
                                           : place.view.reshaped(graph_[node.operands[0]].shape);
      if (view && claim(node.operands[0], place.viewed(*view)))
        written_by_producer_[value] = {true};
    }
  }

  void concatenate(Value value) {
    const std::vector<Operand> parts = concat_parts(value);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!written_by_producer_[value][i]) copy(read(graph_[value].operands[i]), parts[i], value);
    }
  }

  // A single size that only epilogues read is their argument, and needs no memory.
  void store_sizes(Value value) {
    const Node& node = graph_[value];
    const Shape& sizes = node.as<op::Sizes>()->elements;
    const auto is_epilogue = [&](Value user) {
      return user != Graph::kCaller && graph_[user].as<op::Elementwise>();
    };
    if (sizes.size() == 1 && std::all_of(users_[value].begin(), users_[value].end(), is_epilogue))
      return;
    const Operand place = place_of(value);
    auto size = sizes.begin();
    for (const int64_t offset : View{node.shape, place.view.strides}.offsets()) {
      Task task;
      task.epilogue.terms = {size_term(*size++, node.type)};
      task.output = place.viewed({{1}, {1}, place.view.offset + offset});
      task.values = {value};
      task.origins = node.origins;
      emit(std::move(task));
    }
  }

  void reindex(Value value) {
    if (!written_by_producer_[value].empty()) return;
    const Node& node = graph_[value];
    Operand source = read(node.operands[0]);
    if (const auto view = reindexed(node, source.view)) {
      source.view = *view;
    } else {
      // A reshape that moves elements: one copy, if the target can be seen in the source's shape.
      Operand target = place_of(value);
      if (const auto seen = target.view.reshaped(source.shape())) {
        copy(source, target.viewed(*seen), value);
        return;
      }
      target = allocate_scratch(value, source.shape());
      copy(source, target, value);
      source = target.viewed(View::dense(node.shape));
    }
    if (places_[value]) {
      copy(source, place_of(value), value);
    } else {
      places_[value] = source;
    }
  }

  void copy(const Operand& from, const Operand& to, Value reason) {
    if (element_count(to.shape()) == 0) return;
    Task task = copy_task(from, to);
    task.values = {reason};
    task.origins = graph_[reason].origins;
    emit(std::move(task));
  }

  Epilogue::Term outside_term(Value value, Task& task) {
    const Node& node = graph_[value];
    Epilogue& epilogue = task.epilogue;
    if (node.constant && element_count(node.shape) == 1) {
      epilogue.scalars.push_back(*node.constant);
      return {Epilogue::Term::Kind::kScalar,
              node.type,
              {static_cast<int>(epilogue.scalars.size()) - 1}};
    }
    if (const auto* sizes = node.as<op::Sizes>(); sizes != nullptr && sizes->elements.size() == 1)
      return size_term(sizes->elements[0], node.type);
    const Operand operand = read(value);
    epilogue.operands.push_back(operand.viewed(operand.view.broadcast_to(task.output.shape())));
    return {Epilogue::Term::Kind::kOperand,
            node.type,
            {static_cast<int>(epilogue.operands.size()) - 1}};
  }

  // Whether it only appends channels to an image that will lie dense in a tensor of its own.
  // Reading on into the next pixel is then safe, and an epilogue can do the padding.
  bool can_pad_in_place(Value value) const {
    const Node& node = graph_[value];
    const Value operand = node.operands[0];
    const Node& image = graph_[operand];
    return node.type == DType::kF32 && node.shape.size() == 4 &&
           node.as<op::Pad>()->before == Shape(4, 0) &&
           std::equal(node.shape.begin(), node.shape.end() - 1, image.shape.begin()) &&
           !image.operands.empty() && !image.shape.back().is_open() && !is_reindexing(image) &&
           !places_[operand] && element_count(image.shape) > 0;
  }

  // Adds the terms that select between the image's channels and the padding, and returns the last.
  Epilogue::Term padding_term(const Node& node, Epilogue& epilogue) {
    using Kind = Epilogue::Term::Kind;
    Operand image = place_of(node.operands[0]);
    std::vector<int64_t> is_image(node.shape.back());
    std::fill_n(is_image.begin(), static_cast<int64_t>(image.shape().back()), 1);
    const Operand mask = Operand::of(Constant::of({node.shape.back()}, is_image, DType::kBool));
    // The last pixel has no next one.
    lowered_.tensors[image.tensor].bytes +=
        round_up(node.shape.back() - image.shape().back(), 4) * image.format.element_bytes();
    image.view.shape = node.shape;

    const auto term = static_cast<int>(epilogue.terms.size());
    const auto operand = static_cast<int>(epilogue.operands.size());
    const auto scalar = static_cast<int>(epilogue.scalars.size());
    epilogue.operands.insert(epilogue.operands.end(),
                             {mask.viewed(mask.view.broadcast_to(node.shape)), image});
    epilogue.scalars.push_back(Constant::of({}, std::vector{node.as<op::Pad>()->value}));
    epilogue.terms.insert(epilogue.terms.end(), {{Kind::kOperand, DType::kBool, {operand}},
                                                 {Kind::kOperand, node.type, {operand + 1}},
                                                 {Kind::kScalar, node.type, {scalar}}});
    return {Kind::kApply, node.type, {term, term + 1, term + 2}, Fn::kSelect};
  }

  void compute(const std::vector<Value>& group) {
    Task task;
    task.output = place_of(group.back());
    task.values = group;
    std::map<Value, int> term_of;
    std::optional<int> main_origin;
    const auto define = [&](Value value, Epilogue::Term term) {
      term_of[value] = static_cast<int>(task.epilogue.terms.size());
      term.value = value;
      task.epilogue.terms.push_back(std::move(term));
    };
    for (const Value member : group) {
      const Node& node = graph_[member];
      task.origins.insert(task.origins.end(), node.origins.begin(), node.origins.end());
      task.operations += operation_count(graph_, node);
      if (const auto* map = node.as<op::Elementwise>()) {
        Epilogue::Term term{Epilogue::Term::Kind::kApply, node.type, {}, map->fn};
        for (const Value operand : node.operands) {
          if (term_of.count(operand) == 0) define(operand, outside_term(operand, task));
          term.arguments.push_back(term_of[operand]);
        }
        define(member, term);
      } else if (pads_in_place_[member]) {
        define(member, padding_term(node, task.epilogue));
      } else {
        task.op = node.op;
        if (!node.origins.empty()) main_origin = node.origins.front();
        for (size_t i = 0; i < node.operands.size(); ++i)
          task.inputs.push_back(main_input(node, i));
        define(member, {Epilogue::Term::Kind::kResult, node.type});
        task.needs_fp32 = !treatments_[member].wide_arithmetic.empty();
        task.watching.arithmetic = treatments_[member].is_arithmetic_watched;
        task.watching.gain_limit = treatments_[member].gain_limit;
      }
      task.epilogue.terms.back().limit = treatments_[member].limit;
    }
    quantize_weights(task);
    if (uses_bytes_ || !multiplies_levels(group)) keep_weights_coded(task);
    if (task.as<op::Gather>() && may_miss(task)) task.fault = fault_flag();
    emit(std::move(task), main_origin);
  }

  Operand fault_flag() {
    if (!lowered_.fault_tensor) {
      lowered_.fault_tensor = allocate({DType::kI32}, {}, Tensor::Role::kOutput).tensor;
    }
    return {{DType::kI32}, {}, *lowered_.fault_tensor};
  }

  void emit(Task task, std::optional<int> main_origin = {}) {
    const Value stored = task.values.back();
    if (treatments_[stored].is_store_watched && task.output.format.type == DType::kF16) {
      task.watching.stored = stored;
    }
    std::sort(task.origins.begin(), task.origins.end());
    task.origins.erase(std::unique(task.origins.begin(), task.origins.end()), task.origins.end());
    std::stable_partition(task.origins.begin(), task.origins.end(),
                          [&](int origin) { return origin == main_origin; });
    lowered_.tasks.push_back(std::move(task));
  }

  const Graph& graph_;
  DType float_storage_;
  Treatments treatments_;
  bool uses_bytes_;
  std::vector<std::vector<Value>> users_;
  std::vector<bool> being_quantized_;
  std::vector<std::optional<Operand>> places_;
  // For each operand of a node that only moves data: whether it is already where it belongs.
  std::vector<std::vector<bool>> written_by_producer_;
  std::vector<bool> pads_in_place_;
  Lowered lowered_;
};

}  // namespace

Lowered lower(const Graph& graph, DType float_storage, const Treatments& treatments) {
  return Lowering(graph, float_storage, treatments, /*uses_bytes=*/true).run();
}

Lowered lower_without_bytes(const Graph& graph, DType float_storage, const Treatments& treatments) {
  return Lowering(graph, float_storage, treatments, /*uses_bytes=*/false).run();
}

}  // namespace clpace
