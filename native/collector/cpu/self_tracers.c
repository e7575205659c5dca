#include "self_tracers.h"

#include <string.h>

#include "output/trace.h"
#include "perf/perf.h"

enum { UNKNOWN, LACKS_IT, HAS_IT };

static void look_for_leak_check(const char *name, const Elf64_Sym *symbol, void *found) {
    (void)symbol;
    if (!strcmp(name, "__lsan_do_leak_check"))
        *(uint32_t *)found = HAS_IT;
}

/* It is in the executable, which is mapped lowest, or in a library named like libasan. */
static bool has_leak_check(const struct object *object, bool is_first) {
    static struct id_map known;
    uint32_t *found = id_map_slot(&known, object->number);
    if (!*found && (is_first || strstr(object->path, "san"))) {
        *found = LACKS_IT;
        elf_file_each_symbol(&object->file, false, look_for_leak_check, found);
    }
    return *found == HAS_IT;
}

bool process_traces_itself(struct process *process) {
    struct space *space = &process->space;
    if (process->traces_itself)
        return true;
    if (!space->known)
        space_read(space, process_live_id(process));
    bool is_first = true;
    for (const struct code *code = space->items; code < space->items + space->count; code++) {
        process->traces_itself |= code->object && has_leak_check(code->object, is_first);
        is_first &= !code->object;
    }
    if (process->traces_itself && !perf_is_open())
        send_cpu_loss(now_ns(), process->pid, "leak-sanitizer", 0);
    return process->traces_itself;
}
