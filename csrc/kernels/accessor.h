#pragma once

#include "kernels/arguments.h"
#include "lowering/task.h"

namespace clpace {

// The form in which a kernel wants what it loads.
enum class LoadAs {
  kValues,  // float, int or long
  kHalves,
  kWords,  // the stored bits, as uint
};

// The type of a quad of floats in that form. As words, it is one of 8-bit integers.
const char* quad_type(LoadAs form);

// How a loop walks through a tensor at the least cost: the type of a pointer or a position, and
// expressions for the cursor at position $1, for cursor $1 moved on by $2, and for a load through
// $1.
struct Cursor {
  std::string type;
  std::string start;
  std::string moved;
  std::string load;
};

// Writes the OpenCL C that loads or stores one tensor. This is the only code that knows what an
// element type, a quantization or a kind of storage means for a kernel. `at`, `channel` and `value`
// are names of variables, and positions count elements from the start of the view.
class Accessor {
 public:
  static Accessor reading(Arguments& arguments, const Operand& operand);
  static Accessor writing(Arguments& arguments, const Operand& operand);
  // Weights in a layout of the kernel's own, which are read in vectors only.
  static Accessor packed(Arguments& arguments, const Constant& source, const Packing& packing);
  // One of those that share the buffer of this name.
  static Accessor part(Arguments& arguments, const std::string& buffer, const Weights::Part& part);

  // For floats that a kernel makes itself, and wants in the form of those that it loads.
  static Accessor of_values(Arguments& arguments, const Format& format, LoadAs form);

  // A quad of values in that form.
  std::string as(const std::string& values, LoadAs form) const;
  std::string element(const std::string& at) const;
  // Where the view does not allow vector access, these two go lane by lane up to the last channel.
  std::string quad(const std::string& at, const std::string& channel,
                   LoadAs form = LoadAs::kValues) const;
  std::string store_quad(const std::string& value, const std::string& at,
                         const std::string& channel) const;
  // Over vectors of this many lanes, which positions then count. Its load takes the vector $2
  // further on, and a constant there costs least.
  Cursor vectors(int lanes, LoadAs form) const;
  // At a position that is a multiple of `lanes`.
  std::string vector_at(int lanes, const std::string& at, LoadAs form) const;
  // Over the quads of a row; nothing if they are not vectors. With `padding`, the position OUTSIDE
  // gives a row of so many channels that all hold the value.
  std::optional<Cursor> quads(Arguments& arguments, LoadAs form,
                              std::optional<std::pair<int64_t, float>> padding) const;
  // A pointer of this type to an element of a buffer.
  std::string address(const std::string& type, const std::string& at) const;
  // Sets a kI32 flag, which many items may do at once.
  std::string raise() const;
  // The parameter through which it reaches memory.
  const std::string& memory() const { return start_; }

 private:
  Accessor(Arguments& arguments, const Format& format, std::string start, const View* view);
  std::string memory_type(int lanes, LoadAs form) const;
  std::string decoded(const std::string& stored, int lanes, LoadAs form) const;
  std::string texel(const std::string& at) const;
  std::string read_texel(const std::string& texel, LoadAs form) const;
  std::string encoded(const std::string& value) const;

  Format format_;
  // A pointer or an image, and the position of the first element in it.
  std::string start_;
  std::string first_ = "0";
  // The ends of expressions, such as " * words0.s2". Empty where they would change nothing.
  std::string times_scale_, over_scale_, less_zero_point_, plus_zero_point_;
  // Empty if quads are vectors.
  std::string lane_stride_;
  std::string channels_;
  // Where that depends on an open size, the test that tells.
  std::string has_vectors_;
  // Empty unless the tensor is a sum of planes.
  std::string addends_;
};

}  // namespace clpace
