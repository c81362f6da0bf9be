// The error function without a branch. Drivers' own take each of their several paths in turn, which
// can cost a GELU as much as the product before it.
//
// Both polynomials are minimax fits. With an exact exp2, the result is within 1.2 ulp.
INLINE float4 error_function(float4 x) {
  // Below 1, erf(x) / x - 1 in powers of the square.
  const float4 square = x * x;
  float4 excess = 7.85381e-5f * square - 8.01018e-4f;
  excess = excess * square + 5.1883264e-3f;
  excess = excess * square - 2.6853811e-2f;
  excess = excess * square + 0.112835854f;
  excess = excess * square - 0.37612626f;
  excess = excess * square + 0.12837917f;

  // From there on, the binary logarithm of 1 - erf(x). At 4, the result has become 1.
  const float4 size = fmin(fabs(x), 4);
  float4 logarithm = 2.4068919e-4f * size - 3.9848704e-3f;
  logarithm = logarithm * size + 3.0468967e-2f;
  logarithm = logarithm * size - 0.14665376f;
  logarithm = logarithm * size - 0.9229899f;
  logarithm = logarithm * size - 1.6246779f;
  logarithm = logarithm * size - 8.198938e-4f;

  return select(x * excess + x, copysign(1 - exp2(logarithm), x), square >= 1);
}
