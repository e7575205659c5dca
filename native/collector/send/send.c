#include "send.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/chunk.h"
#include "link.h"
#include "requests.h"
#include "spool.h"

#define PROMPT_BYTES (32u << 10)
#define JOINED_BYTES (320u << 10)
#define PROVEN_BYTES (4u << 20)
#define PIECE_BYTES (32u << 10)
#define BACKLOG_FOR_PIECES (1u << 20)

static struct copy {
    struct copy *next;
    uint32_t id;
    int fd;
    uint64_t size, done;
} *copies;

static char *local_folder;
static bool is_ending;
static uint64_t chunk_frame; /* the number of the latest */

static bool add_piece(uint32_t id, uint64_t total, uint64_t offset, const void *bytes,
                      size_t size) {
    uint8_t fields[20], *at = fields;
    wire_put(&at, id, 4);
    wire_put(&at, total, 8);
    wire_put(&at, offset, 8);
    return spool_add(FRAME_BINARY, (struct payload){fields, at - fields, bytes, size}, 0);
}

static void drop_copy(void) {
    struct copy *copy = copies;
    copies = copy->next;
    close(copy->fd);
    free(copy);
}

/* A file that has shrunk stays unfinished, and the relay throws its pieces away. */
static void add_pieces(size_t backlog) {
    static uint8_t piece[PIECE_BYTES];
    while (copies && spool.bytes < MIN(sending.spool_bytes / 4 + 1, backlog)) {
        ssize_t size =
            pread(copies->fd, piece, MIN(sizeof piece, copies->size - copies->done), copies->done);
        if (size <= 0 || !add_piece(copies->id, copies->size, copies->done, piece, size) ||
            (copies->done += size) == copies->size)
            drop_copy();
    }
}

void send_refill(void) {
    add_pieces(BACKLOG_FOR_PIECES);
    if (is_ending && !copies && !spool.is_closed)
        spool_add(FRAME_END, (struct payload){0}, 0);
}

void send_open(const char *folder) {
    local_folder = realpath(folder, NULL);
    if (!local_folder)
        fail(STATUS_CANNOT_RECORD, "cannot create the recording");
    struct utsname system = {0};
    uname(&system);
    strcpy(sending.identity.host, *system.nodename ? system.nodename : "unnamed");
    random_bytes(sending.identity.id, sizeof sending.identity.id);
    char *name = sending.identity.name;
    sprintf(name, "%.100s", strrchr(local_folder, '/') + 1);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("._+-", *at)))
            *at = '_';
    link_init(send_refill);
}

/* A receiver that is behind catches up sooner on fewer and larger frames. But a link that damages
 * them lets few large ones through, so it must have proved itself. */
static bool join_newest(const char *file, uint64_t offset, const void *bytes, size_t size,
                        uint32_t events) {
    struct frame *frame = spool.newest;
    if (link_status.clean_bytes < PROVEN_BYTES || !frame || frame->type != FRAME_PACKETS ||
        frame->number <= spool.begun ||
        frame->size + size > MIN(JOINED_BYTES, sending.spool_bytes / 16))
        return false;
    char name[256];
    const uint8_t *at = frame->bytes + FRAME_HEAD_BYTES;
    uint64_t start = wire_take(&at, 8);
    wire_take_text(&at, name);
    return !strcmp(name, file) && start + (frame->bytes + frame->size - at) == offset &&
           spool_extend(frame, bytes, size, events);
}

bool send_packets(const char *file, uint64_t offset, const void *bytes, size_t size,
                  uint32_t events) {
    uint8_t fields[8 + 256], *at = fields;
    wire_put(&at, offset, 8);
    wire_put_text(&at, file);
    if (!join_newest(file, offset, bytes, size, events) &&
        !spool_add(FRAME_PACKETS, (struct payload){fields, at - fields, bytes, size}, events))
        return false;
    if (size >= PROMPT_BYTES)
        link_advance();
    return true;
}

/* A copy that does not fit into the spool now ends up in a later chunk. */
static bool begin_chunk(const char *metadata, size_t size) {
    uint8_t fields[24], *at = fields;
    add_pieces(SIZE_MAX);
    wire_put(&at, this_chunk.run, 8);
    wire_put(&at, rotation.keep_bytes, 8);
    wire_put(&at, rotation.keep_ns, 8);
    if (!spool_add(FRAME_CHUNK, (struct payload){fields, at - fields, metadata, size}, 0))
        fail(STATUS_CANNOT_RECORD, "cannot begin a chunk");
    chunk_frame = spool.last;
    return true;
}

/* Metadata only grows, so a later text can take the place of one that has not left yet. */
bool send_metadata(const char *trace, const char *copy, const char *text, size_t size) {
    static struct frame *latest;
    static uint64_t latest_number;
    static const char *latest_trace;
    if (this_chunk.serial && !strcmp(trace, "trace"))
        return begin_chunk(text, size);
    uint8_t fields[2 * 256], *at = fields;
    wire_put_text(&at, trace);
    wire_put_text(&at, copy);
    struct payload payload = {fields, at - fields, text, size};
    if (latest_number > MAX(spool.begun, chunk_frame) && !strcmp(trace, latest_trace))
        return spool_rewrite(latest, payload);
    latest = spool_add(FRAME_METADATA, payload, 0);
    latest_number = latest ? latest->number : 0;
    latest_trace = trace;
    return latest;
}

void send_binary(uint32_t id, int fd, uint64_t size) {
    struct copy **last = &copies;
    for (; *last; last = &(*last)->next)
        if ((*last)->id == id && !(*last)->done) { /* a JIT's map, for an earlier chunk */
            (*last)->size = size;
            return;
        }
    *last = allocate(sizeof **last);
    **last = (struct copy){NULL, id, fcntl(fd, F_DUPFD_CLOEXEC, 0), size, 0};
}

void send_binary_bytes(uint32_t id, const void *bytes, size_t size) {
    add_piece(id, size, 0, bytes, size);
}

bool send_carry(uint32_t id) {
    uint8_t fields[4], *at = fields;
    wire_put(&at, id, 4);
    return spool_add(FRAME_CARRY, (struct payload){.fields = fields, at - fields}, 0);
}

/* In an outage, what is on the disk outlives a kill or a restart of the device. */
void send_flush(void) {
    if (spool_has_output() || copies)
        link_advance();
    if (link_status.is_troubled)
        spool_spill();
}

const char *send_close(void) {
    requests_finish();
    is_ending = true;
    return local_folder;
}
