#include "python_origins.h"

#include "base/arena.h"

static uint32_t *sites; /* a bit for each */
static bool has_several_threads;

void python_origins_note(uint32_t site, bool is_pymallocs, uint64_t innermost_frame) {
    const struct module *interpreter = LOAD(modules_interpreter);
    if (!is_pymallocs && innermost_frame < FRAME_PYTHON &&
        !(interpreter && innermost_frame >> FRAME_MODULE_SHIFT == interpreter->id))
        return;
    if (!LOAD(sites))
        (void)SWAP_IF(sites, NULL, arena_take((1u << SITE_BITS) / 8));
    if (sites)
        __atomic_fetch_or(&sites[site / 32], 1u << site % 32, __ATOMIC_RELAXED);
}

bool python_origins_has(uint32_t site) {
    return sites && sites[site / 32] >> site % 32 & 1;
}

/* In every version, a state begins with its links to the previous one and the next. */
void python_origins_note_thread(const struct interpreter *interpreter, uintptr_t state) {
    const uintptr_t *links = (const uintptr_t *)state;
    bool has_others = state && (PEEK(links[0]) || PEEK(links[1]));
    if (state && !interpreter_finalizer(interpreter))
        POKE(has_several_threads, has_others);
}

bool python_origins_has_abandoned(const struct interpreter *interpreter) {
    return PEEK(has_several_threads) && interpreter_finalizer(interpreter);
}
