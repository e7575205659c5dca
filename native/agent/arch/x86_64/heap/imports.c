#include "heap/imports.h"

#include "base/text.h"

#define LONGEST_STUB 11

static uintptr_t relative_to(const uint8_t *end) {
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    return (uintptr_t)end + distance;
}

uintptr_t imports_slot_called(uintptr_t ra) {
    const uint8_t *end = (const uint8_t *)ra;
    if (!imports_can_read(ra - 6, 6))
        return 0;
    if (!memcmp(end - 6, "\xff\x15", 2)) /* call *slot(%rip) */
        return relative_to(end);
    const uint8_t *stub = (const uint8_t *)relative_to(end);
    if (end[-5] != 0xe8 || !imports_can_read((uintptr_t)stub, LONGEST_STUB))
        return 0;
    stub += memcmp(stub, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4; /* endbr64 */
    stub += *stub == 0xf2;                               /* bnd */
    return memcmp(stub, "\xff\x25", 2) ? 0 : relative_to(stub + 6);
}
