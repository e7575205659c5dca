#include "objects.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "narrow.h"
#include "offered.h"
#include "output/binaries.h"

#define MAX_TABLE_BYTES (256u << 20)
#define MOST_DESCRIPTORS 1024

static struct object **objects;
static size_t object_count, object_capacity;
static struct id_map object_numbers;

/* A 64-bit process has its vDSO above what a 32-bit one can reach. */
static bool has_our_word_size(const struct mapped_file *vdso) {
    return (vdso->end > UINT32_MAX) == (sizeof(uintptr_t) == 8);
}

/* Every process with our word size has the same one as we do. */
static int copy_own_vdso(void) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    int fd = header ? open_scratch_file("vdso") : -1;
    if (fd >= 0 && write(fd, header, header->e_shoff + header->e_shnum * header->e_shentsize) < 0)
        close(fd), fd = -1;
    return fd;
}

static bool try_place(struct elf_file *file, const struct mapped_file *mapped, const char *place) {
    int fd = open_regular(place);
    if (fd < 0)
        return false;
    elf_file_init(file, fd);
    if (mapped_file_is(mapped, file))
        return true;
    elf_file_deinit(file);
    return false;
}

/* The process's own root comes first, which is how a container's files are found. */
static bool open_by_name(struct elf_file *file, pid_t pid, const struct mapped_file *mapped,
                         const char *path) {
    char places[4][PATH_MAX + 32];
    snprintf(places[0], sizeof *places, "/proc/%d/root%s", pid, path);
    snprintf(places[1], sizeof *places, "%s", path);
    snprintf(places[2], sizeof *places, "/proc/%d/exe", pid);
    snprintf(places[3], sizeof *places, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
             mapped->start, mapped->end);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (try_place(file, mapped, places[i]))
            return true;
    return false;
}

/* A program may keep open a file that has no name, and we need no privilege to open that. */
static bool open_by_descriptor(struct elf_file *file, pid_t pid, const struct mapped_file *mapped) {
    char place[32 + NAME_MAX], target[PATH_MAX];
    int length = snprintf(place, sizeof place, "/proc/%d/fd/", pid), left = MOST_DESCRIPTORS;
    DIR *folder = opendir(place);
    bool is_found = false;
    for (struct dirent *entry; folder && !is_found && left-- && (entry = readdir(folder));) {
        strcpy(place + length, entry->d_name);
        ssize_t size = readlink(place, target, sizeof target - 1);
        target[MAX(size, 0)] = 0;
        is_found = !strcmp(target, mapped->path) && try_place(file, mapped, place);
    }
    if (folder)
        closedir(folder);
    return is_found;
}

/* `path` lacks the mark of a deleted file. */
static bool open_file(struct elf_file *file, pid_t pid, const struct mapped_file *mapped,
                      const char *path) {
    return offered_open(file, mapped, OFFERED_COPY) || open_by_name(file, pid, mapped, path) ||
           offered_open(file, mapped, OFFERED_ORIGINAL) ||
           (strcmp(path, mapped->path) && open_by_descriptor(file, pid, mapped));
}

static void open_otherwise(struct elf_file *file, pid_t pid, const struct mapped_file *mapped) {
    bool is_vdso = *mapped->path == '[' && has_our_word_size(mapped);
    elf_file_init(file, is_vdso ? copy_own_vdso()
                                : elf_file_from_memory(pid, mapped->start, mapped->offset));
    if (mapped->build_id_size && !mapped_file_is(mapped, file)) {
        elf_file_deinit(file);
        memcpy(file->build_id, mapped->build_id, file->build_id_size = mapped->build_id_size);
    }
}

static bool is_anonymous(const char *path) {
    if (*path != '/')
        return strcmp(path, "[vdso]");
    return path[1] == '/' || !strncmp(path, "/dev/zero", 9) || !strncmp(path, "/anon_hugepage", 14);
}

static struct object *find_or_add(pid_t pid, const struct mapped_file *mapped, bool needs_elf) {
    if (is_anonymous(mapped->path))
        return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", mapped->path);
    strip_deleted(path);
    if (*path == '[' && !has_our_word_size(mapped)) /* not the one that we have */
        strcpy(path, sizeof(uintptr_t) == 8 ? "[vdso32]" : "[vdso64]");

    struct elf_file file = {.fd = -1};
    uint64_t key = hash_bytes(1, path, strlen(path));
    if (mapped->build_id_size) {
        key = hash_bytes(key, mapped->build_id, mapped->build_id_size);
    } else { /* an inode may be written over, or used again */
        struct stat status = {0};
        if (*path == '/' && open_file(&file, pid, mapped, path) && file.segments)
            fstat(file.fd, &status); /* what is no binary may grow all the time, like a jitdump */
        key = hash_step(hash_step(hash_step(key, mapped->inode), status.st_ino),
                        modified_ns(&status));
    }
    uint32_t *number = id_map_slot(&object_numbers, key | 1);
    if (*number && objects[*number - 1]->file.fd >= 0) {
        if (file.fd >= 0)
            elf_file_deinit(&file);
        return objects[*number - 1];
    }
    if (file.fd < 0 && !(mapped->build_id_size && open_file(&file, pid, mapped, path)))
        open_otherwise(&file, pid, mapped);
    if (file.fd < 0 && *number)
        return objects[*number - 1];
    /* A JIT may keep two views of its code. */
    if (!file.segments && !file.build_id_size && (needs_elf || !strncmp(path, "/memfd:", 7))) {
        elf_file_deinit(&file);
        return NULL;
    }
    struct object *object = allocate(sizeof *object);
    *object = (struct object){.number = object_count + 1, .path = copy_string(path), .file = file};
    RESERVE(objects, object_capacity, object_count + 1);
    objects[object_count++] = object;
    *number = object->number;
    return object;
}

struct object *object_for(pid_t pid, const struct mapped_file *mapped) {
    return find_or_add(pid, mapped, false);
}

struct object *object_if_binary(pid_t pid, const struct mapped_file *mapped) {
    return find_or_add(pid, mapped, true);
}

/* Copies the link-time addresses from `begin` to `end`, and leaves `spare` bytes after them. */
static uint8_t *read_tables(struct object *object, uint64_t begin, uint64_t end, size_t spare) {
    if (end <= begin || end - begin > MAX_TABLE_BYTES)
        return NULL;
    uint8_t *bytes = allocate(end - begin + spare);
    elf_file_read(&object->file, begin, bytes, end - begin);
    object->tables = (struct cfi_tables){.begin = bytes, .end = bytes + (end - begin)};
    object->tables.narrow_ra = elf_file_word(&object->file) == 4 ? MACHINE_NARROW_RA : 0;
    object->tables_shift = (uintptr_t)bytes - begin;
    return bytes;
}

static int by_function(const void *left, const void *right) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

/* A static program has no .eh_frame_hdr, so one is made for it. */
static void index_entries(struct object *object, const Elf64_Shdr *entries) {
    size_t size = ALIGN_UP(entries->sh_size + 4, 4); /* an entry is larger than its index row */
    uint8_t *bytes = read_tables(object, entries->sh_addr, entries->sh_addr + size, size + 12);
    if (!bytes)
        return;
    memset(bytes + entries->sh_size, 0, size - entries->sh_size);
    uint8_t *header = memcpy(bytes + size, "\x01\x1b\x03\x3b", 4);
    int32_t *count = (int32_t *)header + 2, *rows = count + 1;
    uintptr_t function;
    for (const uint8_t *at = bytes, *entry;
         (entry = cfi_next_entry(&object->tables, &at, &function)); ++*count) {
        rows[2 * *count] = function - (uintptr_t)header;
        rows[2 * *count + 1] = entry - header;
    }
    qsort(rows, *count, 2 * sizeof *rows, by_function);
    object->tables.header = header;
    object->tables.end = (uint8_t *)(rows + 2 * *count);
}

static void load_unwind_tables(struct object *object) {
    Elf64_Shdr entries = elf_file_section(&object->file, ".eh_frame");
    EACH_SEGMENT(header, &object->file, PT_GNU_EH_FRAME) {
        const Elf64_Phdr *home = elf_file_segment_at(&object->file, header->p_vaddr);
        if (!home ||
            (entries.sh_size && elf_file_segment_at(&object->file, entries.sh_addr) != home))
            break;
        uint64_t begin = home->p_vaddr, end = begin + home->p_filesz;
        if (entries.sh_size) {
            begin = MIN(entries.sh_addr, header->p_vaddr);
            end = MAX(entries.sh_addr + entries.sh_size, header->p_vaddr + header->p_filesz);
        }
        if (read_tables(object, begin, end, 0))
            object->tables.header =
                (const uint8_t *)((uintptr_t)header->p_vaddr + object->tables_shift);
        return;
    }
    if (entries.sh_size && entries.sh_size < MAX_TABLE_BYTES)
        index_entries(object, &entries);
}

void object_load(struct object *object) {
    if (object->binary)
        return;
    struct elf_file *file = &object->file, now;
    struct binary_name name = {object->path, file->build_id, file->build_id_size};
    elf_file_init(&now, file->fd);
    free(now.segments);
    if (file->fd >= 0 && memcmp(now.build_id, file->build_id, sizeof now.build_id))
        file->header.e_phnum = 0; /* it has been written over since it was mapped */
    object->binary = binary_id(name, 0, file->fd);
    if (file->header.e_phnum)
        binary_keep(object->binary);
    load_unwind_tables(object);
    go_tables_init(&object->go, file);
    object->is_stripped_go = object->go.begin && !elf_file_section(file, ".symtab").sh_size;
}

enum cfi_result object_find_row(const struct object *object, uint64_t address,
                                struct cfi_row *row) {
    enum cfi_result found = cfi_find(&object->tables, address + object->tables_shift, row);
    if (found == CFI_FOUND)
        row->function -= object->tables_shift;
    return found;
}
