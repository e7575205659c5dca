#include "families.h"

#include "allocator.h"
#include "base/text.h"
#include "unwind/modules.h"

enum trust { UNASKED, TRUSTED, DOUBTFUL };

static uint8_t trust_by_module[UINT16_MAX + 1] SPARSE;

/* A library may hide its own `new` and `delete`, and still import the sized form of the latter. */
static bool imports_operators(const struct link_map *object) {
    if (object != object_first())
        return object_imports(object, SYMBOL_OF(_Znwm));
#define X(name, ...) SYMBOL_OF(name) "\0"
    const char *name = NEW_HOOKS(X) DELETE_HOOKS(X);
#undef X
    while (*name && !object_imports(object, name))
        name += strlen(name) + 1;
    return *name;
}

bool families_trust(uint64_t frame) {
    uint16_t id = frame >> FRAME_MODULE_SHIFT;
    if (!PEEK(trust_by_module[id])) {
        const struct link_map *object = modules_object(id);
        bool is_trusted = object && (object == allocator.libc || imports_operators(object));
        POKE(trust_by_module[id], is_trusted ? TRUSTED : DOUBTFUL);
    }
    return PEEK(trust_by_module[id]) == TRUSTED;
}

unsigned families_barred(enum hook hook, uint64_t frame) {
    if (!allocator.tells_families || hook >= HOOK_mallocx ||
        (family_of(hook) == FAMILY_MALLOC && !families_trust(frame)))
        return 0;
    return ALL_FAMILIES & ~family_of(hook);
}
