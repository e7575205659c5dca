#include "packets.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/chunk.h"
#include "base/crc32.h"
#include "base/recording_folder.h"
#include "events.h"
#include "send/send.h"

#define CTF_MAGIC 0xc1fc1fc1

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the metadata says byte_order = le");

static const char preamble[] =
    "trace {\n"
    "  major = 1; minor = 8; byte_order = le; uuid = \"%s\";\n"
    "  packet.header := struct { u32 magic; u8 uuid[16]; u32 stream_id; };\n"
    "};\n"
    "env { tracer_name = \"forktail\"; forktail_format = %d; forktail_epoch_ns = %lld;%s%s };\n"
    "clock { name = monotonic; freq = 1000000000; offset_s = %lld; offset = %lld; absolute = true; "
    "};\n"
    "typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } "
    ":= moment;\n";

void packet_head_init(struct packet_head *head) {
    *head = (struct packet_head){.magic = CTF_MAGIC};
    random_bytes(head->uuid, sizeof head->uuid);
    head->uuid[6] = 0x40 | (head->uuid[6] & 0x0f); /* version 4: random */
    head->uuid[8] = 0x80 | (head->uuid[8] & 0x3f);
}

void packet_seal(struct packet_head *head, uint8_t *bytes, size_t size) {
    head->content_bits = head->packet_bits = 8 * (uint64_t)size;
    head->crc32 = crc32_update(crc32_update(0, head, offsetof(struct packet_head, crc32)),
                               bytes + sizeof *head, size - sizeof *head);
    memcpy(bytes, head, sizeof *head);
}

bool packet_file_open(struct packet_file *file) {
    if (file->fd < 0 && !sending.is_on)
        file->fd = openat(files_fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file->fd >= 0 || sending.is_on;
}

void packet_file_close(struct packet_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
    file->size = 0;
}

bool packets_append(struct packet_file *file, const void *bytes, size_t size, uint32_t events) {
    static bool complained;
    if (sending.is_on ? send_packets(file->name, file->size, bytes, size, events)
                      : write_at(file->fd, bytes, size, file->size)) {
        file->size += size;
        this_chunk.bytes += size;
        return true;
    }
    if (!complained)
        report("unwritten %s", strerror(errno));
    complained = true;
    if (!sending.is_on && ftruncate(file->fd, file->size) < 0) {
        off_t end = lseek(file->fd, 0, SEEK_END); /* readers will step over the torn packet */
        file->size = MAX(file->size, (uint64_t)MAX(end, 0));
    }
    return false;
}

/* Where the recording is made, as entries of `env`. Devices often share a host name, so one that
 * is streamed also names the boot. Read once, since metadata must only grow. */
static const char *origin(void) {
    static char entries[256];
    struct utsname system = {0};
    char boot[40];
    if (*entries)
        return entries;
    uname(&system);
    for (char *at = system.nodename; *at; at++) /* readers differ on escapes */
        *at = isgraph((unsigned char)*at) && *at != '"' && *at != '\\' ? *at : '_';
    int length = sprintf(entries, " hostname = \"%s\";", system.nodename);
    if (sending.is_on) {
        read_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
        sprintf(entries + length, " forktail_sender_boot = \"%.*s\";",
                (int)strspn(boot, "0123456789abcdef-"), boot);
    }
    return entries;
}

/* Read once for each chunk, so that both traces have the same. */
static long long epoch_offset(void) {
    if (!this_chunk.epoch_offset)
        this_chunk.epoch_offset = (long long)wall_clock_distance();
    return MAX(this_chunk.epoch_offset, 0);
}

/* The last line is a checksum of the rest, by which a reader picks the intact copy. */
bool metadata_write(const char *trace, const char *copy, const uint8_t uuid[16],
                    const char *declarations) {
    char uuid_text[37], *at = uuid_text, *text;
    for (int i = 0; i < 16; i++)
        at += sprintf(at, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", uuid[i]);
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return false;
    fputs("/* CTF 1.8 */\n", out);
    for (int i = 0; i < 8; i++)
        fprintf(out, "typealias integer { size = %d; align = 8; signed = %s; } := %c%d;\n",
                8 << i % 4, i < 4 ? "false" : "true", i < 4 ? 'u' : 's', 8 << i % 4);
    long long offset = epoch_offset(), second = SECOND_NS;
    char chunk[96] = "";
    if (this_chunk.serial && !strcmp(trace, "trace"))
        sprintf(chunk, " forktail_chunk = %u; forktail_chunk_began = %llu;", this_chunk.serial,
                (unsigned long long)this_chunk.began);
    fprintf(out, preamble, uuid_text, FORMAT_VERSION, offset, origin(), chunk, offset / second,
            offset % second);
    fputs(declarations, out);
    fflush(out);
    fprintf(out, "/* crc32 %08x */\n", crc32_update(0, text, size));
    fclose(out);
    bool written = sending.is_on ? send_metadata(trace, copy, text, size)
                                 : folder_write_metadata(trace, copy, text, size);
    free(text);
    return written;
}
