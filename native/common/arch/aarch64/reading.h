/* Frames of AArch64 code that has no tables, as all of musl's. The interface is that of x86. */
#include "../x86_64/reading.h"
