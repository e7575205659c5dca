#include "arch/eh_frame/unwind/frames.c"
