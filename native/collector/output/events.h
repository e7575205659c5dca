/* The events of a recording, with their fields in TSDL. docs/internals/format.md describes them.
 *
 * An event's timestamp is when the collector wrote it, which keeps every stream in order; `at` is
 * when the thing happened. `image` is the segment that a notice came through, or 0 for the kernel's
 * word. Ids are positions in this list: add only at the end. */
#pragma once

#define FORMAT_VERSION 2

#define TOTALS_FIELDS(type)                                                                  \
    "u32 image; u32 count; u32 site[count]; " type " allocations[count]; " type              \
    " allocated_bytes[count]; " type " temporary[count]; " type " live_blocks[count]; " type \
    " live_bytes[count]; " type " peak_bytes[count];"

#define STRETCH_FIELDS " u8 first[count]; u8 last[count];"

#define COUNTS_FIELDS(type)                                                     \
    "u32 image; u32 count; u32 site[count]; " type " allocations[count]; " type \
    " allocated_bytes[count]; " type " temporary[count];" STRETCH_FIELDS

#define PACKED_FIELDS "u32 size; u8 packed[size];"

#define SAMPLES_FIELDS                                             \
    "u32 threads; string name[threads]; u32 ending_count; string " \
    "endings[ending_count]; " PACKED_FIELDS

#define EVENTS(X)                                                                                  \
    X(recording_start,                                                                             \
      "u64 at; s32 pid; s32 perf_error; u8 follow_fork; u8 follow_exec; u32 argc; string "         \
      "argv[argc]; u32 only_count; string only[only_count]; u32 skip_count; string "               \
      "skip[skip_count]; string target; string cgroup; u8 heap; u8 off_cpu; string sampler; u32 "  \
      "frequency; u8 samples_system_time; u32 stack_bytes; u32 rule_count; string "                \
      "rules[rule_count]; u8 rules_by_default; u64 flight_bytes; u8 memcheck;")                    \
    X(recording_end, "u64 at; string reason;")                                                     \
    X(task_fork, "u64 at; u32 image; s32 pid; s32 parent_pid;")                                    \
    X(task_exec, "u64 at; u32 image; s32 pid; string name;")                                       \
    X(task_binary, "u64 at; u32 image; s32 pid; string path;")                                     \
    X(task_name, "u64 at; u32 image; s32 pid; string name;")                                       \
    X(task_title, "u64 at; u32 image; s32 pid; string title;")                                     \
    X(task_exit, "u64 at; u32 image; s32 pid;")                                                    \
    X(task_status, "u64 at; u32 image; s32 pid; s32 status;")                                      \
    X(task_unrecorded, "u64 at; u32 image; s32 pid; string cause;")                                \
    X(tasks_lost, "u64 count;")                                                                    \
    X(exec_attempt, "u64 at; u32 image; s32 pid; string cause; string path; u32 argc; string "     \
                    "argv[argc];")                                                                 \
    X(exec_failure, "u64 at; u32 image; s32 pid;")                                                 \
    X(image_start, "u64 at; u32 image; s32 pid; s32 ns_pid; s32 parent_pid; u8 by_exec; string "   \
                   "name; string exe; string path; u32 argc; string argv[argc];")                  \
    X(image_end, "u64 at; u32 image; s32 pid; u8 running; u8 scanned; string heap_cause; string "  \
                 "blind_cause; string scan_cause; u64 dropped; u64 scan_ns; u32 verdict_count; "   \
                 "u64 peak_rss;")                                                                  \
    X(binary, "u32 id; string path; string build_id; u64 size; u64 mtime_ns;")                     \
    X(locations, "u32 first; " PACKED_FIELDS)                                                      \
    X(stacks, "u32 image; u32 kinds; string allocator[kinds]; string ending[kinds]; u32 count; "   \
              "u32 site[count]; u8 kind[count]; u16 kept[count]; u16 fresh[count]; u32 length; "   \
              "u32 frames[length];")                                                               \
    X(totals, TOTALS_FIELDS("u32") STRETCH_FIELDS)                                                 \
    X(wide_totals, TOTALS_FIELDS("s64") STRETCH_FIELDS)                                            \
    X(verdicts, "u32 image; u32 count; u32 site[count]; u8 kind[count]; u64 bytes[count]; u64 "    \
                "blocks[count]; u32 holds; u32 held[holds]; u32 holder[holds];")                   \
    X(memory, "u64 at; u32 image; u64 heap_bytes; u64 mapped_bytes; u64 rss_bytes; u64 "           \
              "shared_bytes; u64 file_bytes; u64 peak_bytes;")                                     \
    X(task_reaped,                                                                                 \
      "u64 at; u32 image; s32 pid; s32 status; u8 counted; u8 shared; u8 maybe_vforked;")          \
    X(task_seen, "u64 at; u32 image; s32 pid; s32 ns_pid; s32 parent_pid; u64 started; u8 "        \
                 "by_exec; u8 execed; string name; string exe; u32 argc; string argv[argc];")      \
    X(samples, "u8 off_cpu; " SAMPLES_FIELDS)                                                      \
    X(functions, PACKED_FIELDS)                                                                    \
    X(label, "u32 location; string name;")                                                         \
    X(cpu_time, "u64 at; u32 image; s32 pid; u64 total_ns; u64 user_ns; u64 system_ns;")           \
    X(cpu_loss, "u64 at; u32 image; s32 pid; string cause; u64 count;")                            \
    X(thread_state, "u64 at; u32 image; s32 pid; s32 tid; string name; string state;")             \
    X(tracepoint, "string name; string kind;")                                                     \
    X(tracepoint_totals, "u64 at; u32 image; s32 pid; u32 number; string name; u64 recorded; u64 " \
                         "ends; u64 dropped; u64 cut;")                                            \
    X(event_stack, "u32 id; u32 count; u32 frames[count];")                                        \
    X(events_loss, "u64 at; u32 image; s32 pid; string cause; u64 count;")                         \
    X(control, "u64 at; string request;")                                                          \
    X(heap_sampling, "u64 mean_bytes;")                                                            \
    X(heap_scan, "u64 at; u32 image; s32 pid; string cause; u64 pause_ns; u64 scan_ns; u32 "       \
                 "verdict_count;")                                                                 \
    X(agent_attach, "u64 at; u32 image; s32 pid; string cause; string detail; u64 pause_ns;")      \
    X(levels, "u64 at; u32 image; u64 allocations; u64 slack; u32 count; u32 site[count]; u64 "    \
              "live_bytes[count];")                                                                \
    X(moved_totals, TOTALS_FIELDS("s64"))                                                          \
    X(heap_behind, "u64 at; u32 image;")                                                           \
    X(cpu_online, "u64 at; u32 cpu;")                                                              \
    X(heap_unknown, "u64 at; u32 image; s32 pid; string kind; string name;")                       \
    X(task_children, "u64 at; u32 image; s32 pid; u8 reaped; u8 left; u8 in_wordexp; u8 adopts; "  \
                     "u8 failed; u8 shared;")                                                      \
    X(task_adopted, "u64 at; u32 image; s32 pid; u8 by_exec; string name;")                        \
    X(binary_name, "u32 binary; string name;")                                                     \
    X(rule_text, "u32 id; string text;")                                                           \
    X(program_rules, "u32 image; string source; string problem; u32 text;")                        \
    X(counts, COUNTS_FIELDS("u32"))                                                                \
    X(wide_counts, COUNTS_FIELDS("s64"))                                                           \
    X(shared_memory, "u64 at; u32 image; u32 count; u64 bytes[count]; string name[count];")        \
    X(generated_growth, "u32 binary; u64 after; u64 at; u64 size;")                                \
    X(holders,                                                                                     \
      "u32 image; string cause; u32 total; u32 roots; string kind[roots]; s32 tid[roots]; "        \
      "u32 first[roots]; u32 last[roots]; u32 count; u32 site[count]; u64 bytes[count]; "          \
      "u32 blocks[count]; u32 nearest[count]; u32 low[count]; u32 high[count]; u32 via[count];")   \
    X(error,                                                                                       \
      "u64 at; u32 image; s32 pid; u32 number; s32 tid; string thread; string kind; string "       \
      "place; string access; string noticed; string function; s32 signal; s32 code; s32 sender; "  \
      "u64 "                                                                                       \
      "address; u64 size; s64 offset; u32 allocated_site; u32 freed_site; string message; string " \
      "exception; string ending; u32 length; u32 frames[length];")                                 \
    X(error_thread, "u64 at; u32 image; s32 pid; u32 number; s32 tid; string thread; string "      \
                    "ending; u32 length; u32 frames[length];")                                     \
    X(error_count, "u32 image; u32 number; u32 count;")                                            \
    X(errors_loss, "u64 at; u32 image; s32 pid; string what; string cause; u64 count;")            \
    X(memcheck, "u64 at; u32 image; s32 pid; string cause; u64 blocks; u64 zoned_blocks; u64 "     \
                "guarded_blocks; u64 sites; u64 guarded_sites; u64 watched_blocks;")               \
    X(python_function, "u32 id; string file; string name; s32 first_line;")                        \
    X(python_interpreter, "u32 binary; u32 version; string problem;")                              \
    X(gil_holder, "u64 at; u32 image; s32 pid; s32 tid;")                                          \
    X(thread_wait,                                                                                 \
      "u64 at; u32 image; s32 pid; s32 tid; string kind; u8 timed; u8 proven; u64 address; u32 "   \
      "variable; string file; string fate; u32 count; s32 owner[count];")                          \
    X(lock, "u64 at; u32 image; s32 pid; u32 id; string kind; u64 address; u32 variable; u32 "     \
            "site; u64 offset; u8 lasted;")                                                        \
    X(lock_samples, "u8 holding; " SAMPLES_FIELDS)                                                 \
    X(tracepoint_absent, "u64 at; u32 image; s32 pid; string cause; string name;")                 \
    X(filter, "u32 number; string text; string glob; u32 count; string names[count];")             \
    X(filter_use, "u32 number; u8 fits; u32 count; string names[count];")

enum event {
#define X(name, fields) EVENT_##name,
    EVENTS(X)
#undef X
};
