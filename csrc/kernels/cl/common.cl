// Starts every kernel.
//
// A line that begins with GIVEN declares something that the host supplies for each kernel, and
// KernelWriter replaces it with the definition. There are four kinds:
//
//   GIVEN int TILE_ROWS;             a constant, which the preprocessor can see too
//   GIVEN type Quad;                 a type
//   GIVEN file pixels;               one of several files that define the same functions, or none
//   GIVEN int row_count(PARAMS);     a function: a size, a load, a store or an epilogue
//
// PARAMS is the kernel's own parameter list, and ARGS passes it on. Only given functions look inside
// it. KERNEL is the head of the entry point, which runs in work groups of GROUP items.
//
// A kernel sees a tensor as rows of channels, and works on quads: four channels that start at a
// multiple of four. A position `at` counts elements. A load gives zero in the lanes past the last
// channel, and a store skips them.

GIVEN int GROUP;

// For a GPU, Mesa inlines everything by itself. If Clang does it first, structs end up in scratch
// memory.
GIVEN int FORCES_INLINING;
#if FORCES_INLINING
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

#define UNROLL _Pragma("unroll")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)

// Conversions from and to half precision: halves_as_bits.cl or halves_native.cl. Each defines
//   Half, Half4, Half8, Half16       halves as they lie in memory
//   widen, widen4, widen8, widen16   to floats
//   narrow4                          from floats
//   write_halves                     to an image, rounding to nearest
GIVEN file halves;

// Granlund and Montgomery's division of a number that is not negative. The multiplier lacks its
// 33rd bit, which the addition restores.
INLINE int quotient(int number, uint multiplier, uint shift) {
  return (mul_hi((uint)number, multiplier) + (uint)number) >> shift;
}

typedef struct {
  int value;
  uint multiplier, shift;
} Divisor;

INLINE int divide(int number, Divisor by) { return quotient(number, by.multiplier, by.shift); }

INLINE bool is_within(int position, int size) { return (uint)position < (uint)size; }

// The address of element `first + at` of a buffer. Most GPUs add an unsigned 32-bit offset to a
// pointer in one instruction, and spend about ten on 64-bit arithmetic.
GIVEN int NARROW_OFFSETS;
#define ADDRESS(type, buffer, first, at)                                                     \
  (NARROW_OFFSETS && sizeof *(buffer) <= 4                                                   \
       ? (global type*)((global char*)(buffer) + (uint)((first) + (at)) * (uint)sizeof *(buffer)) \
       : (global type*)((buffer) + (first) + (at)))

GIVEN file addends;  // addends.cl, if a tensor is read as a sum of planes
GIVEN file erf;      // erf.cl, if it is called

// Where an element lies in a tensor that is an image.
INLINE int2 texel_of(int at) { return (int2)((at >> 2) & 255, at >> 10); }

// Through this sampler, a row that starts at this position reads as zero.
#define BEFORE_IMAGE (-(1 << 24))
#define ZERO_OUTSIDE (CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST)

INLINE float lane_of(float4 texel, int at) {
  const float2 pair = at & 2 ? texel.hi : texel.lo;
  return at & 1 ? pair.hi : pair.lo;
}

// OpenCL lets a quotient be 2.5 ulp off. That would tip one that should be whole, or halfway between
// two whole numbers, to the wrong side of a later rounding.
GIVEN int EXACT_DIVISION;

INLINE float4 divided(float4 dividend, float4 divisor) {
  const float4 rough = dividend / divisor;
  if (EXACT_DIVISION) return rough;
  const float4 halves = 0.5f * rint(2 * rough);
  return select(rough, halves, halves * divisor == dividend);
}

// Unlike fmax and fmin, these keep a NaN.
INLINE float4 max_or_nan(float4 a, float4 b) { return select(a, b, (a < b) | isnan(b)); }
INLINE float4 min_or_nan(float4 a, float4 b) { return select(a, b, (b < a) | isnan(b)); }
