#include "watch.h"

uint8_t heap_mode;
uint8_t heap_watched[WATCH_SLOTS] SPARSE;
