#include "kernels/writer.h"

#include <doctest/doctest.h>

#include "base/error.h"
#include "graphs.h"

namespace clpace::testing {
namespace {

Task scaling(const Shape& shape, float factor) {
  Net net;
  return lower(net.giving({net.apply(Fn::kMul, {net.image(shape), net.scalar(factor)})}),
               DType::kF32)
      .tasks.at(0);
}

KernelWriter writer_for(const Task& task) {
  KernelWriter writer(DeviceFacts{});
  writer.output(task);
  return writer;
}

KernelCall finish_map(KernelWriter writer) {
  return std::move(writer).finish_flat("map.cl", 64, 100, 8);
}

std::string load_of(const Format& format, const View& view, LoadAs form = LoadAs::kValues) {
  Arguments arguments;
  return Accessor::reading(arguments, {format, view, 0}).quad("at", "c", form);
}

}  // namespace

TEST_CASE("writer: sizes and scalars are arguments, so that layers share a kernel") {
  const KernelCall one = finish_map(writer_for(scaling({100, 8}, 1234.5F)));
  const KernelCall other = finish_map(writer_for(scaling({7, 16}, 2)));
  CHECK(one.source == other.source);
  CHECK(one.words != other.words);
  CHECK(one.words.size() % Launch::kWordsPerArgument == 0);
  CHECK(one.memory.size() == 2);
  CHECK(one.groups == Grid{4, 1, 1});
}

TEST_CASE("writer: declarations are filled in, with the names of their parameters") {
  const std::string source = finish_map(writer_for(scaling({100, 8}, 2))).source;
  CHECK_FALSE(contains(source, "\nGIVEN"));
  CHECK_FALSE(contains(source, "#include"));
  CHECK_FALSE(contains(source, "$"));
  CHECK(contains(source, "\n#define GROUP 64\n"));
  CHECK(contains(source, "\ntypedef float4 Result;\n"));
  CHECK(contains(source, "const int at = (int)((uint)row * "));
}

TEST_CASE("writer: a kernel gets all that it declares, and nothing else") {
  CHECK_THROWS_WITH_AS(finish_map(KernelWriter(DeviceFacts{})),
                       "the kernel needs a definition of Result", Error);
  KernelWriter writer = writer_for(scaling({100, 8}, 2));
  writer.constant("SPARE", 1);
  CHECK_THROWS_WITH_AS(finish_map(writer), "the kernel does not declare SPARE", Error);
}

TEST_CASE("writer: no kernel uses a word that OpenCL C reserves") {
  for (const auto& [name, text] : kernel_files()) {
    for (std::string line : split(text, '\n')) {
      line = line.substr(0, line.find("//"));
      std::replace_if(
          line.begin(), line.end(), [](char c) { return !std::isalnum(c) && c != '_'; }, ' ');
      for (const std::string& word : split(line, ' ')) {
        CHECK_MESSAGE((word != "quad" && word != "complex" && word != "imaginary"), line);
      }
    }
  }
}

TEST_CASE("arguments: the multiplier divides exactly, up to the largest index") {
  for (const int64_t divisor : {1, 2, 3, 7, 224, 641, 1'048'576, 1'073'741'823}) {
    Arguments arguments;
    arguments.divisor(divisor);
    const std::vector<Size> words = std::move(arguments).finish(1024).words;
    for (const int64_t number : {int64_t{0}, divisor - 1, divisor, 2 * divisor - 1, kMaxElements}) {
      const uint64_t high = number * uint64_t{static_cast<uint32_t>(words[1])} >> 32U;
      CHECK((static_cast<uint32_t>(high + number) >> static_cast<uint32_t>(words[2])) ==
            number / divisor);
    }
  }
}

TEST_CASE("arguments: an index beyond 32 bits is declined") {
  CHECK_THROWS_AS(Arguments().word(int64_t{INT32_MAX} + 1), Unsupported);
}

TEST_CASE("accessor: the format and the view decide how a quad is loaded") {
  const View aligned = View::dense({3, 8});
  CHECK(load_of({}, aligned) == "convert_float4(*ADDRESS(float4, tensor0, words0.s0, at + c))");
  CHECK(starts_with(load_of({DType::kF16}, aligned), "widen4(*ADDRESS(Half4,"));
  CHECK(starts_with(load_of({DType::kF16}, aligned, LoadAs::kHalves), "*ADDRESS(Half4,"));
  CHECK(starts_with(load_of({DType::kI8}, aligned), "convert_int4(*ADDRESS(char4,"));

  const Format quantized{DType::kI8, Storage::kBuffer, Quantization{0.5, -3}};
  CHECK(starts_with(load_of(quantized, aligned), "((convert_float4(*ADDRESS(char4,"));
  CHECK(starts_with(load_of(quantized, aligned, LoadAs::kWords), "*ADDRESS(uint,"));

  for (const View& view :
       {View::dense({3, 7}), aligned.transposed({1, 0}), View{{3, 8}, {8, 1}, 2}}) {
    CHECK_FALSE(is_vectorizable(view));
    CHECK(contains(load_of({}, view), "c + 3 < words0.s2 ?"));
  }
}

TEST_CASE("weights: panels hold each weight once, among zeros") {
  const Constant matrix = Constant::of({1, 1, 1, 1, 2, 3}, std::vector<float>{1, 2, 3, 4, 5, 6});
  const Packing packing{{DType::kF16}, Packing::Layout::kPanels, 2, 3};
  const std::vector<std::byte> packed = packing.pack(matrix);
  REQUIRE(packed.size() == packing.bytes_for(matrix.view.shape));
  CHECK(Constant::borrow(DType::kF16, {12}, packed.data()).floats() ==
        std::vector<float>{1, 2, 4, 5, 0, 0, 3, 0, 6, 0, 0, 0});
}

}  // namespace clpace::testing
