#include "chunk.h"

struct chunk_state this_chunk;
struct rotation rotation = {.period_ns = NEVER};
