#include "heap/imports.h"

#define BTI_C 0xd503245f

uintptr_t imports_slot_called(uintptr_t ra) {
    const uint32_t *call = (const uint32_t *)ra - 1;
    if (ra % 4 || !imports_can_read((uintptr_t)call, 4) || *call >> 26 != 0x25) /* bl */
        return 0;
    const uint32_t *stub = call + ((int32_t)(*call << 6) >> 6);
    if (!imports_can_read((uintptr_t)stub, 12))
        return 0;
    stub += *stub == BTI_C;
    /* adrp x16, page; ldr x17, [x16, #offset] */
    if ((stub[0] & 0x9f00001f) != 0x90000010 || (stub[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = ((int32_t)(stub[0] >> 5 << 13) >> 11) | (int32_t)(stub[0] >> 29 & 3);
    return ALIGN_DOWN((uintptr_t)stub, 4096) + pages * 4096 + (stub[1] >> 10 & 0xfff) * 8;
}
