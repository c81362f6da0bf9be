// Starts every program. The other files are templates: KernelWriter defines KERNEL, the sizes, the
// tensor accessors and EMIT for each instance.

#define UNROLL _Pragma("unroll")
#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)

// Division of a non-negative int by a size that was declared as a divisor.
#define DIV(n, d) ((int)((mul_hi((uint)(n), (uint)d##_MAGIC) + (uint)(n)) >> d##_SHIFT))

// For kernels with one work item for each four channels of the output.
#define TAKE_ROW_AND_CHANNEL                      \
  if ((int)get_global_id(0) >= ITEMS) return;     \
  const int row = DIV(get_global_id(0), QUADS);   \
  const int channel = 4 * ((int)get_global_id(0) - row * QUADS)

// Splits a row of the output into its image and position.
#define TAKE_PIXEL(row, image, y, x)            \
  const int line = DIV(row, OUT_WIDTH);         \
  const int x = (row) - line * OUT_WIDTH;       \
  const int image = DIV(line, OUT_HEIGHT);      \
  const int y = line - image * OUT_HEIGHT

#define INSIDE(position, size) ((uint)(position) < (uint)(size))

// Halves travel as ushort, so that no device needs cl_khr_fp16 and loads stay vectors.
static inline float widen(ushort bits) { return vload_half(0, (const half*)&bits); }
static inline float4 widen4(ushort4 bits) { return vload_half4(0, (const half*)&bits); }
static inline float8 widen8(ushort8 bits) { return vload_half8(0, (const half*)&bits); }
static inline float16 widen16(ushort16 bits) { return vload_half16(0, (const half*)&bits); }

static inline ushort4 narrow4(float4 value) {
  ushort4 bits;
  vstore_half4_rte(value, 0, (half*)&bits);
  return bits;
}

// Unlike fmax and fmin, these keep a NaN.
static inline float4 max_or_nan(float4 a, float4 b) { return select(a, b, (a < b) | isnan(b)); }
static inline float4 min_or_nan(float4 a, float4 b) { return select(a, b, (b < a) | isnan(b)); }
