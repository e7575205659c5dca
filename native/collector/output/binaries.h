/* The files that stacks pass through, and the places in them. Each is written once for the whole
 * recording, however many processes use it. */
#pragma once

#include "base/support.h"

struct binary_name {
    const char *path; /* as the process sees it */
    const uint8_t *build_id;
    size_t build_id_size;
};

/* Returns the file's id. It is opened now, through `fd` if that is not -1, since it may be deleted
 * or rebuilt before recording ends. */
uint32_t binary_id(struct binary_name name, pid_t pid, int fd);

/* The id of one that has a build id and is open already, or 0. */
uint32_t binary_find(struct binary_name name);

/* Opens whatever a path leads to for that process, or returns -1. */
int binary_open(pid_t pid, const char *path);

/* For code that is in no file, such as "[kernel]". `name` must last. */
uint32_t binary_add_special(const char *name, const char *version);

/* Copies a file into the recording, as the source of a binary's names. */
void binary_save(uint32_t id, int fd, off_t size);

/* Saves a small file now, since a descriptor is no help against cp, which writes over it. The copy
 * is dropped if the file lasts. A recording that is streamed does without. */
void binary_keep(uint32_t id);

/* Copies into the recording each file that its path no longer leads to: for a reader that comes
 * early, and at the end. */
void binaries_save_unreachable(void);
void binaries_rescue(void);

/* The rest are for --rotate. Says that the chunk refers to a place in a binary. */
void binary_use(uint32_t id, uint64_t offset);

/* For generated code, whose binary ends with its process. */
uint32_t binary_add_passing(const char *name);
void binary_retire(uint32_t id);
bool binary_is_retired(uint32_t id);
bool binary_is_lasting(uint32_t id);

/* A chunk has the copies that it needs, as links to those of the chunk before if it can. A file
 * that is replaced later is copied into a later chunk, where readers of the earlier ones find it.
 */
void binaries_end_chunk(void);
void binaries_begin_chunk(void);
/* The last chunk is given every location, so that naming it names them for all the chunks. */
void binaries_name_whole_run(void);

/* An id from 1 up. `binary` is 0 for an address outside any file. */
uint32_t location_id(uint32_t binary, uint64_t offset);
uint32_t location_id_noting(uint32_t binary, uint64_t offset, bool *is_new);

/* The location of a place in a variable: a link-time address, or an offset in the binary's block of
 * TLS. No code has these top bits, not even the kernel's. */
static inline uint32_t variable_id(uint32_t binary, uint64_t offset, bool is_tls) {
    return binary ? location_id(binary, (0x8000ull + is_tls) << 48 | offset) : 0;
}

/* For code without symbols: how far into its function a location is, or that function's name. */
void location_set_function(uint32_t location, uint32_t distance);
void location_set_label(uint32_t location, const char *name);

/* Writes the locations that are new since the last call. */
void locations_flush(void);
/* Writes those that are numbered from `first` on. `in` has their binaries. */
void locations_send(uint32_t first, const uint32_t *in, const uint64_t *offsets, uint32_t count);
