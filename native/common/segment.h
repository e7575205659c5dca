/* The memory that one program image shares with the collector.
 *
 * The agent writes and never waits; the collector reads and trusts nothing. Every field has a fixed
 * width and natural alignment, so the layout is the same for 32 and 64 bits. */
#pragma once

#include "causes.h"
#include "compiler.h"

#define SEGMENT_VERSION 1
#define SEGMENT_NAME "forktail"
#define AGENT_FILE "forktail-agent.so"
/* A process maps up to twice this, and a 32-bit one has no such room to spare. */
#define SEGMENT_MAX_BYTES (sizeof(long) == 8 ? 1u << 31 : 1u << 28)
#define SEGMENT_FIRST_WINDOW (256u << 10)

/* FORKTAIL_AGENT=TOKEN;UID;FILTERS;FLAGS;CHUNKS;SAMPLE;CLOCK;SOCKET;PRELOAD, and then any number of
 * ;+ONLY, ;-SKIP and ;RULE */
#define CONFIG_VARIABLE "FORKTAIL_AGENT"
#define CONFIG_MAX_BYTES 4096
enum {
    CONFIG_FOLLOW_FORK = 1,
    CONFIG_FOLLOW_EXEC = 2,
    CONFIG_HEAP = 4,
    CONFIG_EVENTS = 8,
    CONFIG_TICKS = 16,   /* events are stamped with the CPU's counter */
    CONFIG_IS_INIT = 32, /* the command is pid 1, and the collector its child */
    CONFIG_MEMCHECK = 64,
    CONFIG_HOLDERS = 128, /* are wanted of every scan, whatever they cost */
};

/* What an agent waits for: see agent/process/questions.h. The answer takes the question's place. */
enum { QUESTION_FILTERS = 1, QUESTION_EXEC, QUESTION_END, ANSWERED = 1 << 30 };

/* A bit of the socket's mode, the sticky one: the rules in the environment are out of date. */
#define SOCKET_RULES_CHANGED 01000

/* The last of a list of arguments that there was no room for. */
#define CUT_MARK "[truncated]"

/* The name of the process that stops threads for a scan, so that the tree can leave it out. */
#define SCAN_HELPER_NAME "forktail-scan"

/* The message that carries the segment's descriptor and the executable's, or else says where the
 * segment is. */
struct hello {
    uint64_t version;
    uint64_t token;
    uint64_t time_ns; /* of the image's record */
    uint64_t room;    /* in the annex */
    /* Of its first window, in an agent that may not open the annex, as when it has changed its
     * user. A privileged collector can open that through /proc, for as long as the image lasts. */
    uint64_t address;
};

/* Descriptors in flight count against their user's limit, so the queue for them is short. An agent
 * that finds it full takes a room of the annex as its segment. That is a sparse file which the
 * collector has as ANNEX_FD, and the agent opens through /proc. Its hello then needs no descriptor,
 * and can wait in a long queue: an abstract name that is the socket's, and a letter from A on.
 *
 * This is the start of room 0. No room is used twice. */
struct annex {
    uint32_t rooms;
    uint32_t room_bytes;
    uint32_t last_taken;
};

#define ANNEX_FD 101
#define ANNEX_QUEUES 32

/* The message that carries the descriptor of a library which may soon be gone, and perhaps that of
 * a copy. Offers have a queue of their own, so that they never keep a hello out. */
struct offer {
    uint64_t token;
    uint64_t time_ns;
    uint64_t modified_ns; /* of the file, from the Unix epoch */
};

#define OFFER_QUEUE 'o'

/* Notices are news of the process tree. Children that have no segment of their own post them in
 * their parent's. Each slot is claimed alone, so a killed writer blocks nobody. A seccomp filter
 * may hide the time, which is then 0, or a process's own pid, which is then not positive. While all
 * the slots are taken, notices go to the log. */
enum notice_type {
    NOTICE_CHILD = 1,   /* `pid` was started; value: its parent */
    NOTICE_EXEC,        /* `pid` is about to exec; text: path, then argv; value: a cause */
    NOTICE_EXEC_FAILED, /* and it did not */
    NOTICE_STATUS,      /* `pid` is about to end; value: its wait status */
    NOTICE_NAME,        /* text: the new name of `pid` */
    NOTICE_UNRECORDED,  /* `pid` allocates but has no segment; value: a cause */
    NOTICE_REAPED,      /* `pid` was waited for; value: its wait status */
    NOTICE_CALLS_CUT,   /* a scan of `pid` cut calls short for good; value: how many */
    NOTICE_CHILDREN,    /* `pid` has had children whose pids it cannot give; value: as below */
};

/* See agent/process/reaping.h. The last is added to the status of a NOTICE_REAPED. */
enum {
    CHILDREN_NONE = 0,
    CHILDREN_REAPED = 1,
    CHILDREN_LEFT = 2,
    CHILDREN_IN_WORDEXP = 4,    /* with REAPED: during such a call */
    CHILDREN_MAY_BE_ORPHAN = 8, /* with REAPED: by a subreaper or pid 1 */
    CHILDREN_FAILED = 16, /* a spawn has failed; another thread may have reaped libc's child */
    CHILDREN_SHARED = 32, /* with FAILED: somebody else may have told of its rise */
};

/* Beside a wait status. SHARED: somebody else has told of the rise in the account.
 * VFORKED: it was killed, and some vfork child has not told of itself. */
enum { REAPED_IS_COUNTED = 1 << 30, REAPED_IS_SHARED = 1 << 29, REAPED_MAY_BE_VFORKED = 1 << 28 };

enum { NOTICE_FREE, NOTICE_WRITING, NOTICE_READY };

struct notice {
    uint32_t state;
    uint16_t type;
    uint16_t length;
    int32_t pid;
    int32_t value;
    uint64_t time_ns;
    char text[488];
};

struct segment {
    struct notice notices[256];

    uint32_t closed; /* by the collector: nobody reads this segment any more */
    uint32_t notices_posted;
    uint32_t notices_dropped;
    uint32_t leaving;      /* an exec is under way, so /proc may describe another image */
    uint32_t heap_cause;   /* why the heap is not recorded */
    uint32_t blind_cause;  /* why some blocks are not known */
    uint32_t scan_cause;   /* why the last scan failed */
    uint32_t scan;         /* the serial number of the scan whose verdicts stand, or 0 */
    uint64_t dropped;      /* allocations that no table had room for */
    uint64_t mapped_bytes; /* the program's own anonymous mappings */
    uint64_t final_rss;
    uint64_t scan_ns;
    uint32_t live_scan; /* the serial number of the last scan of the running image; set last */
    uint32_t live_scan_cause;
    uint64_t live_scan_ns;
    uint64_t live_scan_end; /* its verdicts lie before this offset */
    uint64_t sites_refused; /* call sites of tracepoints that there was no room for */
    uint32_t free_chunks;
    uint8_t rules_changed; /* by the collector: those in the environment are out of date */
    uint8_t has_lttng;
    uint8_t is_narrow; /* a 32-bit process, which writes a counter's halves one after the other */
    uint32_t question;
    uint32_t logged_notice_bytes;
    uint64_t peak_rss; /* as the kernel gave it before the last scan */
    uint32_t errors_dropped;
    uint32_t memcheck_cause; /* why its blocks are not checked */

    /* Read on every allocation, so kept off the cache lines that every batch writes. */
    _Alignas(64) uint64_t peak_epoch;
    uint64_t block_zones;            /* the address of the block table in the process, or 0 */
    _Alignas(64) int64_t live_bytes; /* less what the threads have pending */
    int64_t peak_bytes;

    _Alignas(64) uint8_t log[];
};

/* The log is a run of records. A writer claims one by swapping its size in for zero, fills it, and
 * stores its type last: a reader can step over a record whose writer died. */
enum record_type {
    RECORD_IMAGE = 1,
    RECORD_MODULE,
    RECORD_THREAD,
    RECORD_SITE,
    RECORD_CELLS,
    RECORD_VERDICTS,
    RECORD_SWITCHES, /* these three are in chunks.h */
    RECORD_TRACEPOINT,
    RECORD_CHUNK,
    RECORD_NOTICE,
    RECORD_RULES,
    RECORD_UNKNOWN,
    RECORD_JITDUMP,
    RECORD_ERROR, /* these two are in errors.h */
    RECORD_ERROR_THREAD,
    RECORD_INTERPRETER,
    RECORD_FUNCTION,
    RECORD_HOLDERS, /* in holdings.h */
};

struct record {
    uint32_t size; /* a multiple of 8, this header included */
    uint32_t type;
};

/* One that has no text ends before it. */
struct notice_record {
    struct record header;
    struct notice notice;
};

/* What allocates or frees without being recorded. The names are part of the recording's format. */
#define UNKNOWN_KINDS(X)                                                            \
    X(FUNCTION, "function")   /* of a hooked allocator, whose blocks it may free */ \
    X(ALLOCATOR, "allocator") /* a function of one that is apart */                 \
    X(POOL, "pool")           /* the variable by which the user keeps one in use */ \
    X(PYTHON, "python")       /* the name of Python's allocator, if it has one */

enum unknown_kind {
#define X(name, text) UNKNOWN_##name,
    UNKNOWN_KINDS(X)
#undef X
};

struct unknown_record {
    struct record header;
    uint32_t kind;
    char name[100];
};

enum image_origin { IMAGE_BY_FORK, IMAGE_BY_EXEC, IMAGE_BY_ATTACH };

/* The first record. */
struct image_record {
    struct record header;
    uint64_t time_ns;
    int32_t pid; /* as the process sees them */
    int32_t parent_pid;
    uint32_t origin;
    uint32_t length;
    char text[]; /* name, executable, then after an exec: path given to exec, argv */
};

#define BUILD_ID_MAX 64

/* How to find a module's file if its path leads elsewhere by now. What is not known is 0. */
struct module_file {
    uint64_t code;  /* an address in it */
    uint64_t inode; /* these three stand in for a build id */
    uint64_t modified_ns;
    uint64_t loaded_at; /* a time at which it was loaded */
};

struct module_record {
    struct record header;
    struct module_file file;
    uint16_t id;
    uint16_t build_id_size;
    uint8_t build_id[BUILD_ID_MAX];
    char path[]; /* and after it, the loader's name for the file */
};

struct jitdump_record {
    struct record header;
    char path[];
};

/* A frame is a module id above an offset; module 0 means an address outside any file. */
#define FRAME_MODULE_SHIFT 48
#define FRAME_OFFSET_MASK ((1ull << FRAME_MODULE_SHIFT) - 1)
#define FRAME_HIDDEN 0 /* one of the agent's own */
/* A place in a variable has the same form. With this bit, its offset is in the module's TLS. */
#define VARIABLE_IN_TLS (1ull << (FRAME_MODULE_SHIFT - 1))
/* The last id is no module's. Below it is an eighth of a function_record's offset, above a line. */
#define FRAME_PYTHON (~FRAME_OFFSET_MASK)
#define FRAME_LINE_BITS 20

struct interpreter_record {
    struct record header;
    uint32_t version;
    uint16_t module;
    uint16_t problem; /* enum python_problem */
};

/* A function of Python's. */
struct function_record {
    struct record header;
    int32_t first_line;
    char text[]; /* its file, then its name */
};

/* How much --memcheck has watched of what one thread has allocated. */
struct coverage {
    uint64_t blocks, zoned_blocks, guarded_blocks;
    uint64_t sites, guarded_sites;
    uint64_t watched_blocks;
};

/* Each thread batches its changes to `live_bytes`. Padded to have a cache line to itself. */
struct thread_record {
    struct record header;
    uint8_t before[56];
    int64_t pending_bytes;
    struct coverage coverage;
    uint8_t after[56];
};

#define STACK_ENDS(X)                   \
    X(ROOT, "root")                     \
    X(NO_UNWIND_INFO, "no-unwind-info") \
    X(BAD_FRAME, "bad-frame")           \
    X(TOO_DEEP, "too-deep")

enum stack_end {
#define X(name, text) STACK_##name,
    STACK_ENDS(X)
#undef X
        STACK_END_COUNT
};

#define STACK_MAX_FRAMES 16384
#define SITE_BITS 22

/* A stack, outermost frame first: `kept` frames of an earlier site's, then the rest. `base` is a
 * record that has the last kept frame among its own, so every link of a chain gives some frames. */
struct site_record {
    struct record header;
    uint32_t site;
    uint32_t base; /* its offset, or 0 if nothing is kept */
    uint16_t kept;
    uint16_t fresh;
    uint16_t allocator; /* enum hook */
    uint16_t end;       /* enum stack_end */
    uint64_t frames[];
};

/* One thread's counters for one site. A thread that frees another's block counts down its own.
 *
 * `peak_epoch` moves at each new peak. The first change to a cell after that saves `live_bytes` in
 * `at_peak`, so the cell's share of the peak is `at_peak` if its epoch is current, and `live_bytes`
 * if not. */
struct cell {
    uint32_t site;   /* 0: not in use yet */
    uint32_t barred; /* the agent's own: the families that must not free its blocks */
    uint64_t epoch;
    uint64_t allocations;
    uint64_t allocated_bytes;
    uint64_t temporary;
    int64_t live_blocks;
    int64_t live_bytes;
    int64_t at_peak;
};

/* A RECORD_CELLS holds cells from its first 64-byte boundary after the header to its end. */
static inline size_t cells_begin(size_t record_offset) {
    return ALIGN_UP(record_offset + sizeof(struct record), sizeof(struct cell));
}

enum verdict { VERDICT_LOST, VERDICT_POSSIBLE, VERDICT_REACHABLE, VERDICT_INDIRECT, VERDICTS };

#define HOLDERS 4
#define HOLDERS_TOO_MANY UINT32_MAX

struct site_verdicts {
    uint64_t bytes[VERDICTS];
    uint64_t blocks[VERDICTS];
    uint32_t holders[HOLDERS]; /* the sites of the lost blocks that its indirect ones hang off */
    uint32_t site;
    uint32_t spare;
};

struct verdicts_record {
    struct record header;
    uint32_t scan;
    uint32_t count;
    struct site_verdicts sites[];
};

#define RULES_MAX_BYTES (256u << 10)
enum { RULES_READ, RULES_UNREAD, RULES_TOO_LONG };

/* Suppressions that the program has for LeakSanitizer. */
struct rules_record {
    struct record header;
    uint32_t state;
    char text[]; /* the function or the file that they are from, then the rules */
};

/* Every build checks the same numbers. Padding that differed between two would move one of them. */
#define LAID_OUT(type, member, offset) \
    _Static_assert(offsetof(struct type, member) == (offset), "the layout is one for all targets")
LAID_OUT(notice, text, 24);
LAID_OUT(segment, has_lttng, 256 * 512 + 101);
LAID_OUT(segment, log, 256 * 512 + 256);
LAID_OUT(image_record, text, 32);
LAID_OUT(module_record, path, 108);
LAID_OUT(thread_record, pending_bytes, 64);
LAID_OUT(site_record, frames, 24);
LAID_OUT(cell, at_peak, 56);
LAID_OUT(verdicts_record, sites[1], 104);
