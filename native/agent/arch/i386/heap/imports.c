#include "heap/imports.h"

#include "base/text.h"
#include "elf/object.h"

#define LONGEST_STUB 10

static uintptr_t word_at(const uint8_t *bytes) {
    uintptr_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

uintptr_t imports_slot_called(uintptr_t ra) {
    const uint8_t *end = (const uint8_t *)ra;
    const struct link_map *object = object_at(ra - 1);
    if (!object || !imports_can_read(ra - 5, 5) || end[-5] != 0xe8)
        return 0;
    const uint8_t *stub = (const uint8_t *)(ra + word_at(end - 4));
    if (!imports_can_read((uintptr_t)stub, LONGEST_STUB))
        return 0;
    stub += memcmp(stub, "\xf3\x0f\x1e\xfb", 4) ? 0 : 4; /* endbr32 */
    if (!memcmp(stub, "\xff\xa3", 2))                    /* jmp *offset(%ebx) */
        return (uintptr_t)object_table(object, DT_PLTGOT) + word_at(stub + 2);
    return memcmp(stub, "\xff\x25", 2) ? 0 : word_at(stub + 2);
}
