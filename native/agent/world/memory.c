#include "memory.h"

#include <linux/ioctl.h>
#include <setjmp.h>

#include "base/proc.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "image/image.h"

/* From the kernel's admin-guide/mm/pagemap. */
#define PAGE_PRESENT (1ull << 63)
#define PAGE_SWAPPED (1ull << 62)
#define PAGE_FILE (1ull << 61)
#define PAGE_GUARD (1ull << 58) /* which passes for swapped */
#define PAGE_EXCLUSIVE (1ull << 56)

#define BATCH_PAGES 128
/* Asking about fewer pages than this costs more than reading them. */
#define FEW_PAGES 3
/* With more than this to go after an empty batch, ask the kernel where the next page is. */
#define VAST_PAGES 1024

bool memory_may_stall;

static const int fault_signals[] = {SIGSEGV, SIGBUS};
static jmp_buf escape;
static __typeof__(_longjmp) *jump; /* looked up beforehand: the loader's lists may be what faults */
static uint64_t postponed;         /* signals that somebody sent while ours was the handler */
static int pagemap;
static uintptr_t present_page; /* the last that was found to be */
static bool may_be_swapped, written_means_exclusive;

static void on_fault(int signal, siginfo_t *info, void *context) {
    uintptr_t *pc = arch_context_pc(context);
    if (info->si_code <= 0)
        postponed |= 1ull << signal;
    else if (*pc == (uintptr_t)arch_touch_load)
        *pc = (uintptr_t)arch_touch_fault;
    else /* another process has cut a shared file short since we looked */
        jump(escape, 1);
}

static bool has_merged_pages(void) {
    char buffer[32];
    struct lines lines;
    if (!lines_open(&lines, PROC_SELF "ksm_merging_pages", buffer, sizeof buffer))
        return false;
    const char *line = lines_next(&lines);
    lines_close(&lines);
    return line && text_number(&line, 10);
}

/* Linux has the bit from 4.2. Without it, every page would seem to be as it was inherited. */
static bool has_exclusive_bit(void) {
    uint64_t entry = 0; /* on a page that this has just written to */
    sys_read_at(pagemap, &entry, sizeof entry, (uintptr_t)&entry / page_size * sizeof entry);
    return entry & PAGE_EXCLUSIVE;
}

static bool run(void (*work)(void *), void *context) {
    jump = NEXT(_longjmp);
    if (NEXT(_setjmp)(escape))
        return false;
    work(context);
    return true;
}

enum cause memory_guarded(void (*work)(void *), void *context, bool swapped) {
    struct sys_action theirs[COUNT_OF(fault_signals)];
    size_t installed = 0;
    uint64_t faults = 0, mask = 0;
    postponed = 0;
    for (; installed < COUNT_OF(fault_signals); installed++) {
        faults |= 1ull << (fault_signals[installed] - 1);
        if (sys_handle_signal(fault_signals[installed], on_fault, &theirs[installed]) < 0)
            break;
    }
    enum cause cause = CAUSE_SECCOMP;
    if (installed == COUNT_OF(fault_signals) && sandbox_allows(__NR_rt_sigreturn, (long[6]){0}) &&
        SYS(rt_sigprocmask, SIG_UNBLOCK, &faults, &mask, 8) == 0) {
        pagemap = sys_open(PROC_SELF "pagemap");
        may_be_swapped = swapped;
        present_page = 0;
        /* A write after fork makes a page exclusive, until another fork or a merge shares it again.
         */
        written_means_exclusive =
            image->by_fork && !image->has_forked && !has_merged_pages() && has_exclusive_bit();
        cause = run(work, context) ? CAUSE_NONE : CAUSE_SCAN_FAULT;
        if (pagemap >= 0)
            SYS(close, pagemap);
        sys_set_signal_mask(mask);
    }
    while (installed--) {
        sys_action(fault_signals[installed], &theirs[installed], NULL);
        if (postponed >> fault_signals[installed] & 1)
            SYS(kill, image->pid, fault_signals[installed]);
    }
    return cause;
}

/* Sets the low bit of `wanted` for each page that is worth reading. A process that changed its user
 * may not open its pagemap; mincore will do unless some of it is in swap. */
static NOINLINE void choose_pages(uintptr_t first, size_t count, enum page_filter filter,
                                  uint8_t *wanted) {
    uint64_t entries[BATCH_PAGES];
    long size = count * sizeof *entries;
    if (pagemap >= 0 && !(filter == PAGES_SHARED && image->is_copy) &&
        sys_read_at(pagemap, entries, size, first / page_size * sizeof *entries) == size) {
        uint64_t needed = PAGE_PRESENT, tested = PAGE_PRESENT;
        if (filter == PAGES_WRITTEN || filter == PAGES_SURELY_WRITTEN) {
            needed |= written_means_exclusive ? PAGE_EXCLUSIVE : 0;
            tested = needed | PAGE_FILE;
        }
        for (size_t i = 0; i < count; i++)
            wanted[i] = (entries[i] & tested) == needed ||
                        (entries[i] & (PAGE_SWAPPED | PAGE_GUARD)) == PAGE_SWAPPED;
    } else if (filter == PAGES_SURELY_WRITTEN) {
        memset(wanted, 0, count);
    } else if (may_be_swapped || SYS(mincore, first, count * page_size, wanted) < 0) {
        memset(wanted, 1, count);
    }
}

bool memory_is_present(uintptr_t address) {
    uintptr_t page = ALIGN_DOWN(address, page_size);
    uint8_t wanted = 1;
    if (page != present_page)
        choose_pages(page, 1, PAGES_IN_USE, &wanted);
    if (wanted & 1)
        present_page = page;
    return wanted & 1;
}

/* The first page in use from `first` up to `end`, or `end`. A kernel before 6.7 cannot say, and
 * then it is `first`. */
static uintptr_t skip_unused(uintptr_t first, uintptr_t end) {
    enum { IS_PRESENT = 1 << 3, IS_SWAPPED = 1 << 4 };
    struct {
        uint64_t begin, end, categories;
    } found;
    struct {
        uint64_t size, flags, begin, end, walk_end, results, result_count, max_pages;
        uint64_t inverted, all_of, any_of, returned;
    } request = {.size = sizeof request,
                 .begin = first,
                 .end = ALIGN_UP(end, page_size),
                 .results = (uintptr_t)&found,
                 .result_count = 1,
                 .max_pages = 1,
                 .any_of = IS_PRESENT | IS_SWAPPED,
                 .returned = IS_PRESENT | IS_SWAPPED};
    long count = SYS(ioctl, pagemap, _IOWR('f', 16, request), &request); /* PAGEMAP_SCAN */
    return count < 0 ? first : count ? found.begin : end;
}

ALWAYS_INLINE bool each_piece(struct range range, enum page_filter filter, bool is_readable,
                              piece_visitor *visit, void *context) {
    uintptr_t page = ALIGN_DOWN(range.begin, page_size);
    bool choose = range.end - page > FEW_PAGES * page_size || filter == PAGES_SURELY_WRITTEN;
    bool idle = false;
    while (page < range.end) {
        if (idle && range.end - page > VAST_PAGES * page_size &&
            (page = skip_unused(page, range.end)) >= range.end)
            break;
        idle = choose;
        uint8_t wanted[BATCH_PAGES];
        size_t count = MIN((range.end - page + page_size - 1) / page_size, BATCH_PAGES);
        if (choose)
            choose_pages(page, count, filter, wanted);
        for (size_t i = 0; i < count; i++, page += page_size) {
            struct range piece = {MAX(page, range.begin), MIN(page + page_size, range.end)};
            idle = idle && !(wanted[i] & 1);
            if ((!choose || wanted[i] & 1) && (!is_readable || memory_touch(piece.begin)) &&
                !visit(piece, context))
                return false;
        }
        /* Its chance to give up on a vast, empty range. */
        if (!visit((struct range){0, 0}, context))
            return false;
    }
    return true;
}

bool memory_each_piece(struct range range, enum page_filter filter, piece_visitor *visit,
                       void *context) {
    return each_piece(range, filter, true, visit, context);
}

struct copier {
    piece_visitor *visit;
    void *context;
};

/* Reads through this file ignore the protection, and leave it as it is. */
static bool visit_copy(struct range piece, void *context) {
    const struct copier *copier = context;
    uintptr_t copy[512];
    int fd = piece.end ? sys_open(PROC_SELF "mem") : -1;
    bool goes_on = true;
    for (long size; fd >= 0 && goes_on && piece.begin < piece.end; piece.begin += size) {
        size = sys_read_at(fd, copy, MIN(sizeof copy, piece.end - piece.begin), piece.begin);
        if (size <= 0)
            break;
        goes_on =
            copier->visit((struct range){(uintptr_t)copy, (uintptr_t)copy + size}, copier->context);
    }
    if (fd >= 0)
        SYS(close, fd);
    return goes_on;
}

bool memory_each_protected(struct range range, piece_visitor *visit, void *context) {
    return each_piece(range, PAGES_SURELY_WRITTEN, false, visit_copy,
                      &(struct copier){visit, context});
}
