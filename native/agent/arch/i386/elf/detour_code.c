#include "elf/no_detours.h"
