// For common.cl: halves travel as ushort, so that the device needs no extension and loads stay vectors.

typedef ushort Half;
typedef ushort4 Half4;
typedef ushort8 Half8;
typedef ushort16 Half16;

INLINE float widen(Half bits) { return vload_half(0, (const half*)&bits); }
INLINE float4 widen4(Half4 bits) { return vload_half4(0, (const half*)&bits); }
INLINE float8 widen8(Half8 bits) { return vload_half8(0, (const half*)&bits); }
INLINE float16 widen16(Half16 bits) { return vload_half16(0, (const half*)&bits); }

INLINE Half4 narrow4(float4 value) {
  Half4 bits;
  vstore_half4_rte(value, 0, (half*)&bits);
  return bits;
}

// An image may round toward zero, so it is given what needs no rounding.
#define write_halves(image, texel, value) write_imagef(image, texel, widen4(narrow4(value)))
