#include "arch/no_detours.h"
