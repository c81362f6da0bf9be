// For kernels that may round floats to halves in order to multiply them. An item notes the largest
// size that it meets, as the bits of a float, and has the guard look at that when its loop is over.
// Both functions are empty in a kernel that rounds nothing.

GIVEN void note_size(Quad value, uint* largest);
GIVEN void watch_pixels(PARAMS, uint largest);
