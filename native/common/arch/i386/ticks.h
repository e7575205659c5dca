#include "../x86_64/ticks.h"
