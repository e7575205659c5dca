#include "modules.h"

#include <fcntl.h>
#include <linux/limits.h>

#include "base/arena.h"
#include "base/deep.h"
#include "base/proc.h"
#include "base/startup.h"
#include "base/sys.h"
#include "base/text.h"
#include "elf/sections.h"
#include "go_frames.h"
#include "image/channel.h"
#include "image/clock.h"
#include "image/image.h"
#include "image/offers.h"
#include "image/watch.h"
#include "python.h"

#define CLAIMED ((const struct link_map *)1)

uint32_t modules_generation, modules_interpreter_loads;
const struct module *modules_interpreter;
static struct module *modules;
static uint32_t last_id;

static void read_build_id(struct module *module, const ElfW(Phdr) * notes) {
    const uint8_t *begin = (const uint8_t *)(module->bias + notes->p_vaddr);
    struct cursor in = {begin, begin + notes->p_filesz, false};
    size_t alignment = notes->p_align == 8 ? 8 : 4;
    while (cursor_left(&in)) {
        uint64_t name_size = cursor_unsigned(&in, 4), size = cursor_unsigned(&in, 4);
        uint64_t type = cursor_unsigned(&in, 4);
        const uint8_t *name = cursor_take(&in, ALIGN_UP(name_size + 12, alignment) - 12);
        const uint8_t *value = cursor_take(&in, size);
        if (value && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4) &&
            size <= BUILD_ID_MAX) {
            memcpy(module->build_id, value, size);
            module->build_id_size = size;
        }
        cursor_take(&in, ALIGN_UP(size, alignment) - size);
    }
}

static void describe(struct module *module, const struct link_map *object) {
    *module = (struct module){.bias = object->l_addr};
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        uintptr_t address = module->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_offset == 0 && header->p_flags & PF_R)
            module->entry = module->bias + ((const ElfW(Ehdr) *)address)->e_entry;
        if (header->p_type == PT_LOAD && header->p_flags & PF_X)
            module->file.code = address;
        if (header->p_type != PT_GNU_EH_FRAME && header->p_type != PT_NOTE)
            continue;
        const ElfW(Phdr) *segment = object_segment_at(object, address);
        if (segment && header->p_type == PT_NOTE) {
            read_build_id(module, header);
        } else if (segment) {
            const uint8_t *begin = (const uint8_t *)(module->bias + segment->p_vaddr);
            module->tables = (struct cfi_tables){(const uint8_t *)address, begin,
                                                 begin + segment->p_filesz, NULL, 0};
        }
    }
    module->identity = hash_bytes(hash_bytes(1, object->l_name, strlen(object->l_name)),
                                  module->build_id, module->build_id_size);
}

static void find_bare_tables(struct module *module, const struct link_map *object) {
    const char *path = object == object_first() ? PROC_SELF "exe" : object->l_name;
    if (FRAMES_BY_EHABI || module->tables.header || *path != '/')
        return;
    struct range frames = sections_find_frames(path, module->entry - module->bias);
    const ElfW(Phdr) *segment = object_segment_at(object, module->bias + frames.begin);
    const uint8_t *begin = (const uint8_t *)(module->bias + frames.begin);
    if (frames.begin < frames.end && segment && segment->p_flags & PF_R &&
        frames.end <= segment->p_vaddr + segment->p_filesz)
        module->tables =
            (struct cfi_tables){NULL, begin, begin + (frames.end - frames.begin), begin, 0};
}

/* The loader's own name follows the path. */
static struct module *take(const char *path, const struct link_map *object) {
    const char *name = object == object_first() ? "" : object->l_name;
    struct module *module = arena_take(sizeof *module + strlen(path) + strlen(name) + 2);
    if (module)
        memcpy(memcpy(module->path, path, strlen(path)) + strlen(path) + 1, name, strlen(name));
    return module;
}

/* `mapping` says whether its path still leads to it, but overlayfs may give another inode there. */
static void identify(struct module_file *file, const struct proc_mapping *mapping) {
    arch_stat status;
    bool is_there = !sys_stat(mapping->name, &status, 0);
    file->inode = is_there ? status.st_ino : mapping->inode;
    file->modified_ns = is_there ? modified_ns(&status) : 0;
}

static struct module *take_with_mapped_path(const struct link_map *object,
                                            struct module_file *file) {
    enum { BUFFER = 2 * PATH_MAX };
    char *buffer = arena_map(BUFFER); /* too much for a signal stack */
    struct module *module = NULL;
    struct lines maps;
    if (buffer && lines_open(&maps, PROC_SELF "maps", buffer, BUFFER)) {
        struct proc_mapping mapping;
        while (!module && proc_next_mapping(&maps, &mapping))
            if (range_has((struct range){mapping.begin, mapping.end}, (uintptr_t)object->l_ld) &&
                (module = take(mapping.name, object)))
                identify(file, &mapping);
        lines_close(&maps);
    }
    if (buffer)
        SYS(munmap, buffer, BUFFER);
    return module;
}

/* The loader's name for an object may be empty, relative to a folder long since left, or that of a
 * descriptor. Without a build id, nothing shows that it has not passed to another file. */
static bool is_named_well(const char *name, const struct module *found) {
    return *name == '/' && !text_after(name, "/proc/") && !text_after(name, "/dev/fd/") &&
           (found->build_id_size || offers_pass_over(name));
}

/* An empty path stands for the executable, which the collector already has open. */
static struct module *take_with_path(const struct link_map *object, struct module *found) {
    bool is_executed = object == object_first() && startup.loader_base;
    const char *name = is_executed ? "" : object->l_name; /* musl gives it argv[0] */
    bool known = is_executed || is_named_well(name, found);
    struct module *module = known ? NULL : take_with_mapped_path(object, &found->file);
    return module ? module : take(name, object);
}

static void announce(const struct module *module) {
    size_t path_size = strlen(module->path) + 1;
    path_size += strlen(module->path + path_size) + 1;
    struct module_record *record = channel_claim(sizeof *record + path_size, NULL);
    if (!record)
        return;
    record->file = module->file;
    record->id = module->id;
    record->build_id_size = module->build_id_size;
    memcpy(record->build_id, module->build_id, module->build_id_size);
    memcpy(record->path, module->path, path_size);
    channel_commit(&record->header, RECORD_MODULE);
}

/* Two threads may add one object twice. That costs a second id and nothing else. */
static const struct module *add(const struct link_map *object) {
    struct module found;
    describe(&found, object);
    find_bare_tables(&found, object);
    go_frames_init(&found.go, object);
    if (PEEK(heap_mode) == HEAP_SAMPLED) /* or its free would not be looked at */
        heap_watch((uintptr_t)object, 1);
    /* Without a build id, the same name may be a different file by now. */
    for (struct module *module = LOAD(modules); module; module = module->next) {
        if (module->identity == found.identity && found.build_id_size &&
            SWAP_IF(module->object, NULL, CLAIMED)) {
            module->bias = found.bias;
            module->entry = found.entry;
            module->tables = found.tables;
            module->go = found.go;
            STORE(module->object, object);
            return module;
        }
    }
    uint32_t id = FETCH_ADD(last_id, 1) + 1;
    struct module *module = id < UINT16_MAX ? take_with_path(object, &found) : NULL;
    if (!module)
        return NULL;
    if (*module->path == '/' && object != object_agent())
        offers_make(module->path, false);
    found.file.loaded_at = found.file.inode ? clock_stamp() : 0;
    memcpy(module, &found, offsetof(struct module, path));
    module->object = object;
    module->id = id;
    announce(module);
    do
        module->next = LOAD(modules);
    while (!SWAP_IF(modules, module->next, module));
    return module;
}

/* Only the heap's hooks see an unload. Without them, a link map may be another file's by now. */
static NOINLINE bool is_current(const struct module *module, const struct link_map *object) {
    if (PEEK(image->ticket) != TICKET_OFF || object == object_first() || object == object_agent())
        return true;
    struct module found;
    describe(&found, object);
    if (found.identity == module->identity && found.bias == module->bias &&
        (module->tables.entries ? !found.tables.header
                                : !memcmp(&found.tables, &module->tables, sizeof found.tables)))
        return true;
    modules_loader_freed((uintptr_t)object);
    return false;
}

struct addition {
    const struct link_map *object;
    const struct module *module;
};

static void serve_addition(void *context) {
    struct addition *addition = context;
    const struct module *module = addition->module = add(addition->object);
    const struct module *earlier = LOAD(modules_interpreter);
    if (module && (!earlier || earlier == module || !LOAD(earlier->object)) &&
        object_lookup(addition->object, PYTHON_MARK)) {
        STORE(modules_interpreter, module);
        FETCH_ADD(modules_interpreter_loads, 1);
    }
}

static const struct module *module_of(const struct link_map *object) {
    for (const struct module *module = LOAD(modules); module; module = module->next)
        if (LOAD(module->object) == object && is_current(module, object))
            return module;
    struct addition addition = {object, NULL};
    deep_call(serve_addition, &addition);
    return addition.module;
}

const struct module *module_at(uintptr_t address) {
    const struct link_map *object = object_at(address);
    return object ? module_of(object) : NULL;
}

uint64_t module_variable(uintptr_t address) {
    const struct link_map *object = object_with_data_at(address);
    const struct module *module = object ? module_of(object) : NULL;
    return module ? (uint64_t)module->id << FRAME_MODULE_SHIFT | (address - module->bias) : 0;
}

uint64_t module_tls_variable(const struct link_map *object, uintptr_t offset) {
    const struct module *module = module_of(object);
    return module ? (uint64_t)module->id << FRAME_MODULE_SHIFT | VARIABLE_IN_TLS | offset : 0;
}

const struct link_map *modules_object(uint16_t id) {
    const struct module *module = LOAD(modules);
    while (module && module->id != id)
        module = module->next;
    const struct link_map *object = module ? LOAD(module->object) : NULL;
    return object == CLAIMED ? NULL : object;
}

void modules_loader_freed(uintptr_t block) {
    for (struct module *module = LOAD(modules); module; module = module->next) {
        if ((uintptr_t)LOAD(module->object) == block) {
            STORE(module->object, NULL);
            FETCH_ADD(modules_generation, 1);
        }
    }
}

void modules_doubt_all(void) {
    for (struct module *module = LOAD(modules); module; module = module->next)
        STORE(module->object, NULL);
    FETCH_ADD(modules_generation, 1);
}

void modules_announce_all(void) {
    for (const struct module *module = LOAD(modules); module; module = module->next)
        announce(module);
}
