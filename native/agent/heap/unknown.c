#include "unknown.h"

#include "allocator.h"
#include "image/channel.h"
#include "image/image.h"

#define MOST_NAMES 8

/* What jemalloc, tcmalloc, mimalloc and TBB have that neither makes nor frees a block of the
 * program's. The patterns are narrow, so that a later release's new kind of call matches none. */
#define HARMLESS                                                                                 \
    "malloc_stats_print\0"                                                                       \
    "scalable_allocation_*\0MallocInitializeITT\0__TBB_malloc_proxy\0"                           \
    "MallocExtension_*\0MallocHook_*\0TCMalloc*\0tcmalloc_backtrace_*\0"                         \
    "tc_version\0tc_mallinfo*\0tc_mallopt\0tc_malloc_stats\0tc_*_new_mode\0"                     \
    "mi_option_*\0mi_register_*\0mi_reserve_*\0mi_manage_*\0mi_is_*\0mi_*print\0mi_*print_out\0" \
    "mi_*stats_get\0mi_*stats_get_exclusive\0mi_*stats_merge*\0mi_stats_reset\0"                 \
    "mi_stats_get_bin_size\0mi_debug_show_arenas\0mi_*profile\0mi_heap_profile_disable\0"        \
    "mi_*profiler_*\0mi_process_init\0mi_process_done\0mi_process_info\0mi_thread_init\0"        \
    "mi_thread_done\0mi_thread_id_of\0mi_thread_set_in_threadpool\0mi_arena_area\0"              \
    "mi_arena_*_size\0mi_arena_min_alignment\0mi_arenas_purge\0mi_*collect\0mi_collect_reduce\0" \
    "mi_*contains\0mi_heap_contains_block\0mi_*check_owned\0mi_*visit_*blocks\0"                 \
    "mi_*heap_[gs]et_*\0mi_*heap_guarded_set_*\0mi_*heap_delete\0mi_heap_of\0"                   \
    "mi_theap_quiescent_abandon\0mi_unsafe_heap_page_is_under_utilized\0mi_subproc_new\0"        \
    "mi_subproc_main\0mi_subproc_current\0mi_subproc_delete\0mi_subproc_add_current_thread\0"    \
    "mi_wdupenv_s\0" /* which only fails, except on Windows */

/* They pass to a fork child. One is whole once its type is stored. */
static struct unknown_record noted[MOST_NAMES] SPARSE;
static uint32_t claimed;

static void announce(const struct unknown_record *unknown) {
    if (PEEK(image->ticket) == TICKET_OFF || !image->connected)
        return;
    struct unknown_record *record = channel_claim(sizeof *record, NULL);
    if (!record) {
        channel_count_dropped();
        return;
    }
    record->kind = unknown->kind;
    memcpy(record->name, unknown->name, sizeof record->name);
    channel_commit(&record->header, RECORD_UNKNOWN);
}

void unknown_note(enum unknown_kind kind, const char *name) {
    size_t length = MIN(strlen(name), sizeof noted->name - 1);
    for (size_t i = 0; i < MOST_NAMES; i++)
        if (LOAD(noted[i].header.type) && !memcmp(noted[i].name, name, length) &&
            !noted[i].name[length])
            return;
    /* The last place is kept for the kind that puts verdicts in doubt. */
    uint32_t room = MOST_NAMES - (kind != UNKNOWN_FUNCTION);
    uint32_t index = PEEK(claimed) < room ? FETCH_ADD(claimed, 1) : MOST_NAMES;
    if (index >= MOST_NAMES)
        return;
    noted[index].kind = kind;
    memcpy(noted[index].name, name, length);
    STORE(noted[index].header.type, RECORD_UNKNOWN);
    if (!LOAD(image->ticket))
        image_begin(); /* a fork child's, which announces them all */
    else
        announce(&noted[index]);
}

bool unknown_is_any(void) {
    for (size_t i = 0; i < MIN(PEEK(claimed), MOST_NAMES); i++)
        if (noted[i].kind != UNKNOWN_POOL && noted[i].kind != UNKNOWN_PYTHON)
            return true;
    return false;
}

void unknown_announce_all(void) {
    for (size_t i = 0; i < MIN(PEEK(claimed), MOST_NAMES); i++)
        if (LOAD(noted[i].header.type))
            announce(&noted[i]);
}

/* It runs at each exec for a hundred names, so the last letter turns down most patterns. */
bool unknown_is_strange(const char *name) {
    char last = *name ? name[strlen(name) - 1] : 0;
    for (const char *pattern = HARMLESS, *end; *pattern; pattern = end + 1) {
        for (end = pattern; *end;)
            end++;
        if ((end[-1] == '*' || end[-1] == last) && text_matches(pattern, name))
            return false;
    }
    return !allocator_knows(name);
}
