// For pixels_from_prologue.cl, where the producer is elementwise work alone.

INLINE float4 produce(PARAMS, int row, int channel) { return 0; }
