// For common.cl: the device's own half type.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

typedef half Half;
typedef half4 Half4;
typedef half8 Half8;
typedef half16 Half16;

INLINE float widen(Half value) { return value; }
INLINE float4 widen4(Half4 value) { return convert_float4(value); }
INLINE float8 widen8(Half8 value) { return convert_float8(value); }
INLINE float16 widen16(Half16 value) { return convert_float16(value); }
INLINE Half4 narrow4(float4 value) { return convert_half4(value); }

#define write_halves(image, texel, value) write_imageh(image, texel, narrow4(value))
