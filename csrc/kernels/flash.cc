// Attention for many queries on a large GPU: in register tiles, or on tensor cores.
#include <algorithm>

#include "kernels/queries.h"

namespace clpace {
namespace {

constexpr int kWarp = 32;
constexpr int64_t kMostChannels = 128;

bool suits(const Task& task) {
  if (!task.as<op::Attention>()) return false;
  const Queries queries(task);
  return !queries.is_single() && queries.depth() == queries.channels() &&
         queries.depth() <= kMostChannels;
}

// A group's walk through the keys.
struct Walk {
  int rows;
  // The keys of one step, and what a warp spends on them.
  int block;
  double instructions;
  // What a group spends on merging its planes.
  double merged_sums;
  Footprint footprint;
  int64_t local_bytes;
};

// In nanoseconds, from least-squares fits to an H200's times, which they miss by 8% on average.
struct Rates {
  double group_start;
  // For an instruction: the wait that no other warp hides, and a scheduler's time.
  double wait;
  double issue;
  // For an element of a block.
  double copy;
};
constexpr Rates kTileRates = {720, 0.33, 0.36, 0.074};
constexpr Rates kMmaRates = {1400, 0.45, 0.6, 0.04};

double nanoseconds(const Queries& queries, const Walk& walk, const Rates& rates,
                   const DeviceFacts& device) {
  constexpr double kLaunch = 4800;
  constexpr double kMergedSum = 3;
  constexpr int64_t kSchedulers = 4;
  constexpr int64_t kUnitBytes = 228'000;
  const PresentSizes present;
  const int64_t items = walk.footprint.group_size;
  const int64_t groups =
      ceil_div(queries.stacks() * queries.groups_per_stack(walk.rows), device.compute_units);
  const int64_t resident =
      std::clamp(kGroupRegisters / (items * walk.footprint.registers), int64_t{1},
                 std::max<int64_t>(kUnitBytes / walk.local_bytes, 1));
  const double waves = ceil_div(groups, resident);
  const double warps = ceil_div(groups * items / kWarp, kSchedulers);
  const double step = walk.instructions * (waves * rates.wait + warps * rates.issue) +
                      rates.copy * groups * walk.block * queries.depth();
  return kLaunch + waves * (rates.group_start + kMergedSum * walk.merged_sums) +
         step * ceil_div(queries.keys().value(), walk.block);
}

struct Tiles {
  int tile_rows;
  int tile_keys;
  int row_items;
  int key_items;

  int items() const { return row_items * key_items; }
  int rows() const { return tile_rows * row_items; }
  int block() const { return tile_keys * key_items; }
};

void consider(const Variant& variant, const Queries& queries, const Tiles& tiles,
              const DeviceFacts& device, std::vector<Choice>& choices) {
  const int quads = static_cast<int>(ceil_div(queries.depth(), 4));
  const int64_t local_quads = (tiles.rows() + tiles.block()) * (quads + 1) +
                              tiles.rows() * (tiles.block() + tiles.key_items + 4) / 4;
  const int own_quads = static_cast<int>(ceil_div(quads, tiles.key_items));
  const int fetched = static_cast<int>(ceil_div(tiles.block(), std::max(tiles.items() / quads, 1)));
  const int sums = tiles.tile_rows * (tiles.tile_keys + 4 * own_quads);
  const int registers = 32 + sums + 4 * (fetched + tiles.tile_keys + tiles.tile_rows);
  if (tiles.items() % kWarp != 0 || tiles.items() > device.max_group_size ||
      16 * local_quads >= device.local_memory_bytes || registers > 200 ||
      (tiles.key_items > quads && tiles.key_items > 8)) {
    return;
  }
  const Footprint footprint{tiles.items(), registers, sums};
  const int multiplies =
      tiles.tile_rows * (tiles.tile_keys * (4 * quads + 20) + 4 * own_quads * tiles.block());
  const double local_loads = quads * (tiles.tile_rows + tiles.tile_keys) +
                             tiles.block() * (tiles.tile_rows / 4.0 + own_quads);
  const Walk walk{tiles.rows(), tiles.block(),   multiplies + 8 * local_loads, 0,
                  footprint,    16 * local_quads};
  choices.push_back({&variant,
                     {tiles.tile_rows, tiles.tile_keys, tiles.row_items, tiles.key_items},
                     nanoseconds(queries, walk, kTileRates, device) * local_memory_handicap(device),
                     footprint,
                     !device.family.has(Family::kPtx)});
}

void offer_tiles(const Variant& variant, const Task& task, const Target& target,
                 std::vector<Choice>& choices) {
  if (!suits(task)) return;
  for (const int tile_rows : {1, 2, 3, 4}) {
    for (const int row_items : {4, 6, 8, 12, 16}) {
      for (const auto& [tile_keys, key_items] :
           {std::pair{4, 8}, {8, 8}, {2, 16}, {4, 16}, {8, 16}}) {
        consider(variant, Queries(task), {tile_rows, tile_keys, row_items, key_items},
                 target.device, choices);
      }
    }
  }
}

KernelCall write_tiles(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiles tiles{parameters[0], parameters[1], parameters[2], parameters[3]};
  const Queries queries(task);
  KernelWriter writer(target);
  const Grid groups = queries.write(writer, queries.groups_per_stack(tiles.rows()));
  writer.constant("TILE_ROWS", tiles.tile_rows);
  writer.constant("TILE_KEYS", tiles.tile_keys);
  writer.constant("KEY_ITEMS", tiles.key_items);
  writer.constant("QUADS", ceil_div(queries.depth(), 4));
  writer.load("load_query", task.inputs[0]);
  writer.load("load_key", task.inputs[1]);
  writer.load("load_value", task.inputs[2]);
  return std::move(writer).finish("flash_tiles.cl", tiles.items(), groups);
}

struct Warps {
  // Of 16 queries, and of a block, for one warp.
  int strips;
  int keys;
  int row_warps;
  int split;

  int items() const { return kWarp * row_warps * split; }
  int rows() const { return 16 * strips * row_warps; }
  int block() const { return keys * split; }
};

// The guard has vouched for what is stored as halves, so the kernel rounds only the weights.
bool lies_as_halves(const Operand& heads) {
  return heads.format.type == DType::kF16 && heads.format.storage == Storage::kBuffer &&
         is_vectorizable(heads.view, 8) && channels_of(heads.view) % 16 == 0;
}

// Where the guard bounds the scores, their scale can be part of the exponential's.
bool adjusts_scores(const Task& task) {
  const op::Attention& attention = *task.as<op::Attention>();
  const bool has_usual_scale = attention.scale > 0x1p-20F && attention.scale < 0x1p20F;
  return !attention.masks.empty() || attention.cap || attention.hidden_score ||
         !task.watching.gain_limit || !has_usual_scale;
}

void consider(const Variant& variant, const Task& task, const Warps& warps,
              const DeviceFacts& device, std::vector<Choice>& choices) {
  const Queries queries(task);
  const int depth = static_cast<int>(queries.depth());
  const int64_t bytes = std::max(4 * warps.block() * (depth + 8), 4 * warps.rows() * (depth + 8));
  const int registers = 56 + warps.strips * (3 * depth / 4 + warps.keys / 2);
  if (warps.items() < 2 * kWarp || warps.items() > device.max_group_size ||
      bytes >= device.local_memory_bytes || registers > 200 ||
      warps.items() * registers > kGroupRegisters) {
    return;
  }
  const Footprint footprint{warps.items(), registers};
  const double for_each_key =
      warps.strips * (depth / 16.0 + (adjusts_scores(task) ? 6 : 3)) + depth / 32.0;
  const double sums = warps.strips * depth;
  const Walk walk{warps.rows(),       warps.block(), warps.keys * for_each_key + sums,
                  warps.split * sums, footprint,     bytes};
  choices.push_back({&variant,
                     {warps.strips, warps.keys, warps.row_warps, warps.split},
                     nanoseconds(queries, walk, kMmaRates, device),
                     footprint});
}

void offer_mma(const Variant& variant, const Task& task, const Target& target,
               std::vector<Choice>& choices) {
  if (!target.half() || !target.device.tensor_cores || !suits(task) ||
      !std::all_of(task.inputs.begin(), task.inputs.begin() + 3, lies_as_halves)) {
    return;
  }
  for (const int strips : {1, 2}) {
    for (const int keys : {16, 32, 64}) {
      for (const int row_warps : {1, 2, 3, 4, 5, 6, 8}) {
        for (const int split : {1, 2, 4})
          consider(variant, task, {strips, keys, row_warps, split}, target.device, choices);
      }
    }
  }
}

KernelCall write_mma(const Task& task, const Target& target, const Parameters& parameters) {
  const Warps warps{parameters[0], parameters[1], parameters[2], parameters[3]};
  const Queries queries(task);
  KernelWriter writer(target);
  const Grid groups = queries.write(writer, queries.groups_per_stack(warps.rows()));
  writer.constant("STRIPS", warps.strips);
  writer.constant("WARP_KEYS", warps.keys);
  writer.constant("SPLIT", warps.split);
  writer.constant("VECTORS", queries.depth() / 8);
  writer.constant("ADJUSTS", adjusts_scores(task));
  auto input = task.inputs.begin();
  for (const char* name : {"queries_at", "keys_at", "values_at"}) {
    writer.returns(
        name, Accessor::reading(writer.arguments(), *input++).vectors(8, LoadAs::kWords).start);
  }
  return std::move(writer).finish("flash_mma.cl", warps.items(), groups);
}

}  // namespace

Variant flash_tiles_variant() {
  return {"flash_tiles",
          {"tile_rows", "tile_keys", "row_items", "key_items"},
          offer_tiles,
          write_tiles};
}

Variant flash_mma_variant() {
  return {"flash_mma", {"strips", "keys", "row_warps", "split"}, offer_mma, write_mma};
}

}  // namespace clpace
