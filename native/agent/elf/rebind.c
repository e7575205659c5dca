#include "rebind.h"

#include <sys/mman.h>

#include "arch.h"
#include "base/sys.h"
#include "base/text.h"
#include "poke.h"

/* The allocator's functions get detours, which also make those of the loader needless. */
#define EXPORTS                                                                               \
    "fork\0_Fork\0vfork\0clone\0daemon\0posix_spawn\0posix_spawnp\0system\0popen\0"           \
    "execve\0execveat\0fexecve\0execv\0execvp\0execvpe\0execl\0execlp\0execle\0"              \
    "wait\0waitpid\0waitid\0wait3\0wait4\0_exit\0_Exit\0prctl\0pthread_setname_np\0syscall\0" \
    "pclose\0wordexp\0forkpty\0setns\0"                                                       \
    "mmap\0mmap64\0munmap\0mremap\0brk\0sbrk\0confstr\0sigaltstack\0"                         \
    "sigaction\0signal\0bsd_signal\0sigset\0__sysv_signal\0sysv_signal\0ssignal\0"            \
    "kill\0killpg\0sigqueue\0pthread_kill\0"
#define MOST_EXPORTS 56

static struct rebinding exports[MOST_EXPORTS] SPARSE;
static size_t export_count;

/* What the loader left the page at `address` as, or -1. */
static int protection_at(const struct link_map *object, uintptr_t address) {
    if (object_seals(object, address))
        return PROT_READ;
    const ElfW(Phdr) *segment = object_segment_at(object, address);
    if (!segment)
        return -1;
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

/* Opens a range of one segment for writing, or puts it back. */
static bool set_writable(const struct link_map *object, struct range range, bool writable) {
    int protection = protection_at(object, range.begin);
    if (protection < 0 || protection & PROT_WRITE)
        return protection >= 0;
    uintptr_t begin = ALIGN_DOWN(range.begin, page_size);
    return SYS(mprotect, begin, range.end - begin, protection | (writable ? PROT_WRITE : 0)) == 0;
}

static bool set_symbols_writable(const struct rebinding *list, size_t count, bool writable) {
    bool done = true;
    for (const struct link_map *object = object_first(); object; object = object_next(object)) {
        struct range range = {UINTPTR_MAX, 0};
        for (size_t i = 0; i < count; i++) {
            if (list[i].definition.object == object) {
                range.begin = MIN(range.begin, (uintptr_t)list[i].definition.symbol);
                range.end = MAX(range.end, (uintptr_t)(list[i].definition.symbol + 1));
            }
        }
        if (range.end)
            done &= set_writable(object, range, writable);
    }
    return done;
}

bool rebind_symbols(const struct rebinding *list, size_t count) {
    bool writable = set_symbols_writable(list, count, true);
    for (size_t i = 0; writable && i < count; i++) {
        ElfW(Sym) *symbol = list[i].definition.symbol;
        symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
        POKE(symbol->st_value, (uintptr_t)list[i].hook - list[i].definition.object->l_addr);
    }
    set_symbols_writable(list, count, false);
    return writable;
}

static bool write_word(const struct link_map *object, void *place, uintptr_t word) {
    struct range range = {(uintptr_t)place, (uintptr_t)place + sizeof word};
    if (pokes_are_listed())
        return poke(range.begin, &word, sizeof word);
    if (!set_writable(object, range, true))
        return false;
    *(uintptr_t *)place = word;
    set_writable(object, range, false);
    return true;
}

static bool rebind_table(const struct link_map *object, const arch_relocation *entry,
                         size_t entries, const struct rebinding *list, size_t count) {
    struct range targets = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        targets.begin = MIN(targets.begin, (uintptr_t)list[i].real);
        targets.end = MAX(targets.end, (uintptr_t)list[i].real + 1);
    }
    const ElfW(Sym) *symbols = object_table(object, DT_SYMTAB);
    const char *strings = object_table(object, DT_STRTAB);
    bool done = true;
    for (; entries--; entry++) {
        void **slot = (void **)(object->l_addr + entry->r_offset);
        if (!arch_is_symbol_relocation(ARCH_RELOCATION_TYPE(entry->r_info)) ||
            !range_has(targets, (uintptr_t)*slot))
            continue;
        for (size_t i = 0; i < count; i++)
            if (*slot == list[i].real &&
                text_equal(strings + symbols[ARCH_RELOCATION_SYMBOL(entry->r_info)].st_name,
                           list[i].name))
                done &= write_word(object, slot, (uintptr_t)list[i].hook);
    }
    return done;
}

bool rebind_references(const struct rebinding *list, size_t count) {
    bool done = true;
    for (const struct link_map *object = object_first(); object; object = object->l_next) {
        const arch_relocation *data = object_table(object, ARCH_RELOCATION_TAG());
        const arch_relocation *calls = object_table(object, DT_JMPREL);
        /* These come first, and name nothing. */
        size_t relative = object_value(object, ARCH_RELOCATION_TAG(COUNT));
        if (data)
            done &= rebind_table(object, data + relative,
                                 object_value(object, ARCH_RELOCATION_TAG(SZ)) / sizeof *data -
                                     relative,
                                 list, count);
        if (calls)
            done &= rebind_table(object, calls, object_value(object, DT_PLTRELSZ) / sizeof *calls,
                                 list, count);
    }
    return done;
}

/* The library's own calls are bound first, or one that is lazy would pass for another's. */
bool rebind_through_resolver(struct definition definition, void *real, void *(*resolver)(void)) {
    const struct link_map *object = definition.object;
    const ElfW(Sym) *symbols = object_table(object, DT_SYMTAB);
    const arch_relocation *call = object_table(object, DT_JMPREL);
    for (size_t left = call ? object_value(object, DT_PLTRELSZ) / sizeof *call : 0; left--; call++)
        if (symbols + ARCH_RELOCATION_SYMBOL(call->r_info) == definition.symbol &&
            !write_word(object, (void *)(object->l_addr + call->r_offset), (uintptr_t)real))
            return false;
    ElfW(Sym) *symbol = definition.symbol;
    struct range range = {(uintptr_t)symbol, (uintptr_t)(symbol + 1)};
    if (!set_writable(object, range, true))
        return false;
    symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_GNU_IFUNC);
    symbol->st_value = (uintptr_t)resolver - object->l_addr;
    return set_writable(object, range, false);
}

/* A call that is still lazy would be bound to the first definition, over the hook. */
static void *bound_to(const struct link_map *object, const char *name, void *target) {
    if (!object_segment_at(object, (uintptr_t)target))
        return target;
    struct definition first = definition_before_agent(name);
    struct definition own = {object_agent(), object_lookup(object_agent(), name)};
    return definition_address(first.object ? first
                              : own.symbol ? own
                                           : definition_after_agent(name));
}

bool rebind_import(const struct link_map *object, const char *name, void *hook, void **real) {
    const ElfW(Sym) *symbol = object_imports(object, name),
                    *symbols = object_table(object, DT_SYMTAB);
    const long tags[][2] = {{DT_JMPREL, DT_PLTRELSZ},
                            {ARCH_RELOCATION_TAG(), ARCH_RELOCATION_TAG(SZ)}};
    bool is_done = false;
    for (size_t i = 0; symbol && i < COUNT_OF(tags); i++) {
        const arch_relocation *entry = object_table(object, tags[i][0]);
        for (size_t left = object_value(object, tags[i][1]) / sizeof *entry; left--; entry++) {
            if (symbols + ARCH_RELOCATION_SYMBOL(entry->r_info) != symbol)
                continue;
            void **slot = (void **)(object->l_addr + entry->r_offset);
            if (real && !*real)
                STORE(*real, bound_to(object, name, *slot));
            if ((real && !*real) || !(is_done = write_word(object, slot, (uintptr_t)hook)))
                return false;
        }
    }
    return is_done;
}

static void find_exports(void) {
    size_t count = 0;
    for (const char *name = EXPORTS; *name; name += strlen(name) + 1) {
        struct definition real = definition_after_agent(name);
        struct definition hook = {object_agent(), object_lookup(object_agent(), name)};
        if (real.object && ELF64_ST_TYPE(real.symbol->st_info) == STT_FUNC)
            exports[count++] =
                (struct rebinding){name, definition_address(hook), real, definition_address(real)};
    }
    STORE(export_count, count);
}

bool rebind_everywhere(const struct rebinding *list, size_t count) {
    bool done = true;
    for (const struct rebinding *each = list; each < list + count; each++)
        done &= write_word(each->definition.object, &each->definition.symbol->st_value,
                           (uintptr_t)each->hook - each->definition.object->l_addr);
    return rebind_references(list, count) && done;
}

bool rebind_exports(void) {
    if (!export_count)
        find_exports();
    return rebind_everywhere(exports, export_count);
}

void rebind_exports_back(void) {
    struct rebinding back[MOST_EXPORTS];
    for (size_t i = 0; i < export_count; i++)
        back[i] = (struct rebinding){exports[i].name, exports[i].real, exports[i].definition,
                                     exports[i].hook};
    rebind_everywhere(back, export_count);
}

void *rebind_original(void *address) {
    for (size_t i = 0; i < LOAD(export_count); i++)
        if (exports[i].hook == address)
            return exports[i].real;
    return address;
}
