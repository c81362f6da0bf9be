// For multiply_integers.cl. dot_line adds to each sum the dot product of its word of weights with
// the pixel's, all signed bytes. The pixel's bytes count as PIXEL_BIAS more than they are.

// A DeviceFacts::DotProduct.
GIVEN int DOT_PRODUCT;
#define NO_INSTRUCTION 0
#define KHRONOS 1
#define ARM 2
#define ARM_ACCUMULATING 3
#define QUALCOMM 4
#define PTX 5

#define PIXEL_BIAS (DOT_PRODUCT == QUALCOMM ? 128 : 0)

#if DOT_PRODUCT == ARM
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#elif DOT_PRODUCT == ARM_ACCUMULATING
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#elif DOT_PRODUCT == QUALCOMM
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#endif

// Khronos' function exists only in a program that is built as OpenCL C 3.0.
#if DOT_PRODUCT == NO_INSTRUCTION || \
    (DOT_PRODUCT == KHRONOS && !defined(__opencl_c_integer_dot_product_input_4x8bit_packed))

GIVEN Sums signed_words(Line weights);

INLINE Sums dot_line(Line weights, Quad pixel, Sums sums) {
  UNROLL for (int byte = 0; byte < 4; ++byte) {
    const int left = 24 - 8 * byte;
    sums += mul24(signed_words(weights << left) >> 24, (Sums)(as_int(pixel << left) >> 24));
  }
  return sums;
}

#else

INLINE int dot_word(uint weights, Quad pixel, int sum) {
#if DOT_PRODUCT == KHRONOS
  return sum + dot_4x8packed_ss_int(weights, pixel);
#elif DOT_PRODUCT == ARM
  return sum + arm_dot(as_char4(weights), as_char4(pixel));
#elif DOT_PRODUCT == ARM_ACCUMULATING
  return arm_dot_acc(as_char4(weights), as_char4(pixel), sum);
#elif DOT_PRODUCT == QUALCOMM
  return qcom_dot8_acc(weights, pixel ^ 0x80808080, sum);  // its second operand is unsigned
#else
  __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(pixel));
  return sum;
#endif
}

INLINE int4 dot_four(uint4 weights, Quad pixel, int4 sums) {
  return (int4)(dot_word(weights.s0, pixel, sums.s0), dot_word(weights.s1, pixel, sums.s1),
                dot_word(weights.s2, pixel, sums.s2), dot_word(weights.s3, pixel, sums.s3));
}

INLINE Sums dot_line(Line weights, Quad pixel, Sums sums) {
#if TILE_QUADS == 1
  return dot_four(weights, pixel, sums);
#else
  return (Sums)(dot_four(weights.lo, pixel, sums.lo), dot_four(weights.hi, pixel, sums.hi));
#endif
}

#endif
