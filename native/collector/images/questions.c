#include "questions.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/options.h"
#include "base/procfs.h"
#include "heap/totals.h"
#include "images.h"
#include "news.h"
#include "output/trace.h"
#include "ptrace/seccomp.h"
#include "records.h"

bool questions_init_is_ending;

static uint32_t most_filters(pid_t pid) {
    long most = 0;
    DIR *threads = procfs_list(pid);
    for (pid_t tid; (tid = procfs_next(threads));) {
        long count = labs(seccomp_count(tid));
        most = MAX(most, count);
    }
    return most;
}

/* The exec may yet fail, so its verdicts are written as those of a live scan. */
static void write_verdicts(struct log *log) {
    uint32_t scan = LOAD(log->segment->scan);
    records_drain(log, false);
    images_write_totals();
    if (scan) {
        uint32_t verdicts = verdicts_write(log, scan);
        event_begin_task(EVENT_heap_scan, now_ns(), log->image, log->pid);
        put_string("");
        PUT(uint64_t, log->segment->scan_ns);
        PUT(uint64_t, log->segment->scan_ns);
        PUT(uint32_t, verdicts);
        event_send(STREAM_HEAP);
    }
    news_write();
    trace_flush();
}

void questions_poll(struct log *log) {
    uint32_t question = LOAD(log->segment->question), answer = 0;
    bool is_init = options.background && log->pid == 1;
    if (!question || question & ANSWERED)
        return;
    if (question == QUESTION_FILTERS)
        answer = most_filters(log->pid);
    if (question == QUESTION_EXEC && is_init)
        write_verdicts(log);
    if (question == QUESTION_END && is_init) {
        questions_init_is_ending = true;
        answer = getpid();
    }
    (void)SWAP_IF(log->segment->question, question, ANSWERED | answer);
}
