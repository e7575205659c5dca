#include "../x86_64/instruction.c"
