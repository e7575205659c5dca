#include "../x86_64/reading.c"
