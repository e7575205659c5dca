#include "records.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heap/leak_rules.h"
#include "heap/mistakes.h"
#include "heap/sites.h"
#include "holdings.h"
#include "jitdump.h"
#include "modules.h"
#include "output/binaries.h"
#include "output/ledger.h"
#include "output/python_names.h"
#include "output/trace.h"
#include "tracing/sources.h"

static const char *exe_path(struct log *log) {
    if (!log->exe) {
        char link[32];
        if (log->exe_fd >= 0)
            snprintf(link, sizeof link, "/proc/self/fd/%d", log->exe_fd);
        else
            snprintf(link, sizeof link, "/proc/%d/exe", log->pid);
        if (readlink(link, log->exe = allocate(PATH_MAX), PATH_MAX - 1) > 0)
            strip_deleted(log->exe);
    }
    return log->exe;
}

static void read_module(struct log *log, uint32_t size) {
    size_t head = offsetof(struct module_record, path); /* its size depends on the word's */
    if (size <= head || size > head + 2 * PATH_MAX)
        return;
    struct module_record *module = log_copy_record(log, size);
    bool is_exe = !*module->path;
    const char *loaded_as = module->path + strlen(module->path) + 1;
    RESERVE(log->binaries, log->binary_capacity, module->id + 1u);
    if (is_exe && !log->exe_binary) {
        struct binary_name name = {exe_path(log), module->build_id,
                                   MIN(module->build_id_size, BUILD_ID_MAX)};
        log->exe_binary = binary_id(name, log->pid, log->exe_fd);
        close(log->exe_fd);
        log->exe_fd = -1;
    }
    log->binaries[module->id] = is_exe ? log->exe_binary : module_binary(log->pid, module);
    ledger_recall(OF_BINARY, log->binaries[module->id]);
    leak_rules_name_binary(log->binaries[module->id], loaded_as);
    free(module);
}

static void read_jitdump(struct log *log, uint32_t size) {
    if (size > sizeof(struct jitdump_record) + PATH_MAX)
        return;
    struct jitdump_record *record = log_copy_record(log, size);
    if (jitdump_is_of(record->path, log->notices.pid))
        generated_take_dump(&log->generated, binary_open(log->pid, record->path));
    free(record);
}

static void read_unknown(const struct log *log) {
    static const char *const kinds[] = {
#define X(name, text) text,
        UNKNOWN_KINDS(X)
#undef X
    };
    struct unknown_record *record = log_copy_record(log, sizeof *record);
    event_begin_task(EVENT_heap_unknown, now_ns(), log->image, log->pid);
    put_string(kinds[record->kind < COUNT_OF(kinds) ? record->kind : UNKNOWN_FUNCTION]);
    put_string(record->name);
    event_send(STREAM_HEAP);
    free(record);
}

static void read_interpreter(const struct log *log) {
    struct interpreter_record *record = log_copy_record(log, sizeof *record);
    if (record->module < log->binary_capacity && record->problem < PYTHON_PROBLEM_COUNT)
        python_tell_interpreter(log->binaries[record->module], record->version, record->problem);
    free(record);
}

void records_drain(struct log *log, bool writers_gone) {
    struct record record;
    for (; (record = log_peek(log)).size && (record.type || writers_gone);
         log->next += record.size) {
        if (record.type == RECORD_SITE) {
            sites_read(log, record.size);
        } else if (record.type == RECORD_MODULE) {
            read_module(log, record.size);
        } else if (record.type == RECORD_ERROR || record.type == RECORD_ERROR_THREAD) {
            mistakes_read(log, record);
        } else if (record.type == RECORD_JITDUMP) {
            read_jitdump(log, record.size);
        } else if (record.type == RECORD_NOTICE) {
            notices_read_record(&log->notices, log_at(log, log->next), record.size);
        } else if (record.type == RECORD_RULES) {
            leak_rules_write(log->image, log_at(log, log->next), record.size);
        } else if (record.type == RECORD_UNKNOWN && record.size >= sizeof(struct unknown_record)) {
            read_unknown(log);
        } else if (record.type == RECORD_INTERPRETER &&
                   record.size >= sizeof(struct interpreter_record)) {
            read_interpreter(log);
        } else if (record.type == RECORD_CELLS) {
            extents_add(&log->cells, log->next, record.size);
        } else if (record.type == RECORD_VERDICTS &&
                   record.size >= sizeof(struct verdicts_record)) {
            extents_add(&log->verdicts, log->next, record.size);
        } else if (record.type == RECORD_HOLDERS && record.size >= sizeof(struct holders_record)) {
            extents_add(&log->holders, log->next, record.size);
        } else if (record.type == RECORD_THREAD && record.size >= sizeof(struct thread_record)) {
            extents_add(&log->threads, log->next, record.size);
        } else {
            source_read_record(log, record);
        }
    }
    log->is_stalled = record.size;
}
