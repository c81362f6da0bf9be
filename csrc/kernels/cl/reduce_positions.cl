// For reduce.cl: the position of the maximum. NaN wins, as in NumPy.

// The bits of the maximum, and its position. That is negative while nothing has been seen.
typedef int8 Partial;

// Whether the last of equal elements wins, or the first.
GIVEN int LAST;

INLINE Partial of_element(float4 value, int i) { return (Partial)(as_int4(value), (int4)i); }
INLINE Partial of_nothing(void) { return of_element((float4)0, -1); }
INLINE Result result_of(Partial all, int count) { return all.hi; }

INLINE Partial combine(Partial a, Partial b) {
  const float4 old = as_float4(a.lo), other = as_float4(b.lo);
  const int4 tie = (old == other) | (isnan(old) & isnan(other));
  const int4 better = select((other > old) | isnan(other), LAST ? b.hi > a.hi : b.hi < a.hi, tie);
  const int4 takes_b = (b.hi >= 0) & (better | (a.hi < 0));
  return select(a, b, (int8)(takes_b, takes_b));
}
