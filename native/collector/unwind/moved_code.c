#include "moved_code.h"

#include "base/files.h"
#include "base/options.h"
#include "detour_mark.h"

uint64_t moved_code_origin(pid_t tid, uint64_t pc) {
    struct detour_mark mark = {0};
    uint64_t offset = pc % DETOUR_SLOT_BYTES;
    if (options.preload)
        read_memory(tid, pc - offset + DETOUR_SLOT_BYTES - sizeof mark, &mark, sizeof mark);
    if (mark.magic != DETOUR_MAGIC)
        return pc;
    return mark.origin +
           (offset > mark.moved_at ? MIN(offset - mark.moved_at, mark.moved_size) : 0);
}
