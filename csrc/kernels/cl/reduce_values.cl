// For reduce.cl: a sum, a mean, a product, a maximum or a minimum.

typedef float4 Partial;

GIVEN int MEAN;
GIVEN Partial of_nothing(void);
GIVEN Partial combine(Partial a, Partial b);

INLINE Partial of_element(float4 value, int i) { return value; }
INLINE Result result_of(Partial all, int count) { return MEAN ? divided(all, (float4)count) : all; }
