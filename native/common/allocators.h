/* Every allocator function that the agent hooks, as X(name, shape, arguments...).
 *
 * `a` to `f` are the function's own arguments, and `result` is what it returned.
 *
 *   RAW(size)               returns an uninitialised block
 *   NEW(size)               the same, and the C++ runtime's version of it only calls malloc
 *   FILLED(size)            returns a block that it has written to
 *   FILLED_IF(size, test)   one or the other
 *   OUT(size)               stores an uninitialised block through its first argument
 *   OUT_TEXT()              stores a new string, or NULL, through its first argument
 *   TEXT(has_buffer)        returns a new string if it was given no buffer
 *   RESIZE(block, size)     realloc: may move the block, and may free it for size 0
 *   MOVE(block, size)       the same, but NULL always means that the block stays
 *   MOVE_OR_FREE(...)       the same, but NULL means that the block is freed
 *   MOVE_OUT(size)          the same, on the pointer behind its first argument
 *   STRETCH(block, size)    resizes in place; size 0 means that it could not
 *   FREE(block)
 *   BULK(prepare)           may free many blocks, which `prepare` counts; see bulk_frees.h
 *   CONTROL(prepare)        the same, unless it returns an error
 *   SLACK()                 tells the program that it may use more than it asked for
 *   TELLS(place, shape)     has that shape, and tells the same through `place`, if it is given one
 *   OWN()                   allocates only for the allocator itself
 *   TOOL()                  is not hooked, only called by the agent
 */
#pragma once

/* The text of a hook's symbol, which on some architectures is not its name here. */
#define SYMBOL_OF(name) SYMBOL_TEXT(name)
#define SYMBOL_TEXT(name) #name

/* clang-format off */
#define LIBC_HOOKS(X) \
    X(malloc, RAW, a) \
    X(calloc, FILLED, a * b) \
    X(realloc, RESIZE, a, b) \
    X(reallocarray, RESIZE, a, allocator_product(b, c)) \
    X(free, FREE, a) \
    X(memalign, RAW, b) \
    X(aligned_alloc, RAW, b) \
    X(posix_memalign, OUT, c) \
    X(valloc, RAW, a) \
    X(pvalloc, RAW, whole_pages(a)) \
    X(malloc_usable_size, SLACK, ) \
    X(__libc_malloc, RAW, a) \
    X(__libc_calloc, FILLED, a * b) \
    X(__libc_realloc, RESIZE, a, b) \
    X(__libc_free, FREE, a) \
    X(__libc_memalign, RAW, b) \
    X(__libc_valloc, RAW, a) \
    X(__libc_pvalloc, RAW, whole_pages(a))

#define C23_HOOKS(X) \
    X(free_sized, FREE, a) \
    X(free_aligned_sized, FREE, a)

#define NEW_HOOKS(X) \
    X(_Znwm, NEW, a) \
    X(_ZnwmRKSt9nothrow_t, NEW, a) \
    X(_ZnwmSt11align_val_t, RAW, a) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, RAW, a) \
    X(_Znam, NEW, a) \
    X(_ZnamRKSt9nothrow_t, NEW, a) \
    X(_ZnamSt11align_val_t, RAW, a) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, RAW, a)

#define DELETE_HOOKS(X) \
    X(_ZdlPv, FREE, a) \
    X(_ZdlPvm, FREE, a) \
    X(_ZdlPvRKSt9nothrow_t, FREE, a) \
    X(_ZdlPvSt11align_val_t, FREE, a) \
    X(_ZdlPvmSt11align_val_t, FREE, a) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, FREE, a) \
    X(_ZdaPv, FREE, a) \
    X(_ZdaPvm, FREE, a) \
    X(_ZdaPvRKSt9nothrow_t, FREE, a) \
    X(_ZdaPvSt11align_val_t, FREE, a) \
    X(_ZdaPvmSt11align_val_t, FREE, a) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, FREE, a)

#define JEMALLOC_HOOKS(X) \
    X(mallocx, FILLED_IF, a, b & MALLOCX_ZERO) \
    X(rallocx, MOVE, a, b) \
    X(xallocx, STRETCH, a, result < b ? 0 : MIN(result, b + c)) \
    X(dallocx, FREE, a) \
    X(sdallocx, FREE, a) \
    X(sallocx, SLACK, ) \
    X(nallocx, SLACK, ) \
    X(mallctl, CONTROL, bulk_before_mallctl((const char *)a, e)) \
    X(mallctlbymib, CONTROL, bulk_before_mallctlbymib((const size_t *)a, b)) \
    X(mallctlnametomib, TOOL, )

/* A jemalloc that is built with a prefix, beside libc's malloc. The last four are Redis's own. */
#define PREFIXED_HOOKS(X) \
    X(je_malloc, RAW, a) \
    X(je_calloc, FILLED, a * b) \
    X(je_realloc, RESIZE, a, b) \
    X(je_free, FREE, a) \
    X(je_memalign, RAW, b) \
    X(je_aligned_alloc, RAW, b) \
    X(je_posix_memalign, OUT, c) \
    X(je_valloc, RAW, a) \
    X(je_pvalloc, RAW, whole_pages(a)) \
    X(je_malloc_usable_size, SLACK, ) \
    X(je_free_sized, FREE, a) \
    X(je_free_aligned_sized, FREE, a) \
    X(je_malloc_with_usize, RAW, a) \
    X(je_calloc_with_usize, FILLED, a * b) \
    X(je_realloc_with_usize, RESIZE, a, b) \
    X(je_free_with_usize, FREE, a)

#define TCMALLOC_HOOKS(X) \
    X(tc_malloc, RAW, a) \
    X(tc_malloc_skip_new_handler, RAW, a) \
    X(tc_calloc, FILLED, a * b) \
    X(tc_realloc, RESIZE, a, b) \
    X(tc_memalign, RAW, b) \
    X(tc_posix_memalign, OUT, c) \
    X(tc_valloc, RAW, a) \
    X(tc_pvalloc, RAW, whole_pages(a)) \
    X(tc_malloc_size, SLACK, ) \
    X(tc_nallocx, SLACK, ) \
    X(tc_free, FREE, a) \
    X(tc_free_sized, FREE, a) \
    X(tc_free_aligned_sized, FREE, a) \
    X(tc_cfree, FREE, a) \
    X(MallocExtension_GetAllocatedSize, SLACK, ) \
    X(tc_new, RAW, a) \
    X(tc_new_nothrow, RAW, a) \
    X(tc_new_aligned, RAW, a) \
    X(tc_new_aligned_nothrow, RAW, a) \
    X(tc_newarray, RAW, a) \
    X(tc_newarray_nothrow, RAW, a) \
    X(tc_newarray_aligned, RAW, a) \
    X(tc_newarray_aligned_nothrow, RAW, a) \
    X(tc_delete, FREE, a) \
    X(tc_delete_sized, FREE, a) \
    X(tc_delete_nothrow, FREE, a) \
    X(tc_delete_aligned, FREE, a) \
    X(tc_delete_sized_aligned, FREE, a) \
    X(tc_delete_aligned_nothrow, FREE, a) \
    X(tc_deletearray, FREE, a) \
    X(tc_deletearray_sized, FREE, a) \
    X(tc_deletearray_nothrow, FREE, a) \
    X(tc_deletearray_aligned, FREE, a) \
    X(tc_deletearray_sized_aligned, FREE, a) \
    X(tc_deletearray_aligned_nothrow, FREE, a)

#define MIMALLOC_HOOKS(X) \
    X(mi_malloc, RAW, a) \
    X(mi_zalloc, FILLED, a) \
    X(mi_calloc, FILLED, a * b) \
    X(mi_realloc, MOVE, a, b) \
    X(mi_rezalloc, MOVE, a, b) \
    X(mi_recalloc, MOVE, a, b * c) \
    X(mi_malloc_aligned, RAW, a) \
    X(mi_zalloc_aligned, FILLED, a) \
    X(mi_calloc_aligned, FILLED, a * b) \
    X(mi_realloc_aligned, MOVE, a, b) \
    X(mi_rezalloc_aligned, MOVE, a, b) \
    X(mi_recalloc_aligned, MOVE, a, b * c) \
    X(mi_malloc_aligned_at, RAW, a) \
    X(mi_zalloc_aligned_at, FILLED, a) \
    X(mi_calloc_aligned_at, FILLED, a * b) \
    X(mi_realloc_aligned_at, MOVE, a, b) \
    X(mi_rezalloc_aligned_at, MOVE, a, b) \
    X(mi_recalloc_aligned_at, MOVE, a, b * c) \
    X(mi_malloc_small, RAW, a) \
    X(mi_mallocn, RAW, a * b) \
    X(mi_reallocn, MOVE, a, b * c) \
    X(mi_reallocf, MOVE_OR_FREE, a, b) \
    X(mi_strdup, FILLED, text_size(result)) \
    X(mi_strndup, FILLED, text_size(result)) \
    X(mi_realpath, TEXT, b) \
    X(mi_heap_malloc, RAW, b) \
    X(mi_heap_zalloc, FILLED, b) \
    X(mi_heap_calloc, FILLED, b * c) \
    X(mi_heap_realloc, MOVE, b, c) \
    X(mi_heap_rezalloc, MOVE, b, c) \
    X(mi_heap_recalloc, MOVE, b, c * d) \
    X(mi_heap_malloc_aligned, RAW, b) \
    X(mi_heap_zalloc_aligned, FILLED, b) \
    X(mi_heap_calloc_aligned, FILLED, b * c) \
    X(mi_heap_realloc_aligned, MOVE, b, c) \
    X(mi_heap_rezalloc_aligned, MOVE, b, c) \
    X(mi_heap_recalloc_aligned, MOVE, b, c * d) \
    X(mi_heap_malloc_aligned_at, RAW, b) \
    X(mi_heap_zalloc_aligned_at, FILLED, b) \
    X(mi_heap_calloc_aligned_at, FILLED, b * c) \
    X(mi_heap_realloc_aligned_at, MOVE, b, c) \
    X(mi_heap_rezalloc_aligned_at, MOVE, b, c) \
    X(mi_heap_recalloc_aligned_at, MOVE, b, c * d) \
    X(mi_heap_malloc_small, RAW, b) \
    X(mi_heap_mallocn, RAW, b * c) \
    X(mi_heap_reallocn, MOVE, b, c * d) \
    X(mi_heap_reallocf, MOVE_OR_FREE, b, c) \
    X(mi_heap_strdup, FILLED, text_size(result)) \
    X(mi_heap_strndup, FILLED, text_size(result)) \
    X(mi_heap_realpath, TEXT, c) \
    X(mi_zalloc_small, FILLED, a) \
    X(mi_memalign, RAW, b) \
    X(mi_aligned_alloc, RAW, b) \
    X(mi_posix_memalign, OUT, c) \
    X(mi_valloc, RAW, a) \
    X(mi_pvalloc, RAW, whole_pages(a)) \
    X(mi_reallocarray, MOVE, a, b * c) \
    X(mi_aligned_recalloc, MOVE, a, b * c) \
    X(mi_aligned_offset_recalloc, MOVE, a, b * c) \
    X(mi_reallocarr, MOVE_OUT, b * c) \
    X(mi_expand, STRETCH, a, result ? b : 0) \
    X(mi__expand, STRETCH, a, result ? b : 0) \
    X(mi_mbsdup, FILLED, text_size(result)) \
    X(mi_wcsdup, FILLED, wide_text_size(result)) \
    X(mi_new, RAW, a) \
    X(mi_new_nothrow, RAW, a) \
    X(mi_new_aligned, RAW, a) \
    X(mi_new_aligned_nothrow, RAW, a) \
    X(mi_new_n, RAW, a * b) \
    X(mi_new_realloc, MOVE, a, b) \
    X(mi_new_reallocn, MOVE, a, b * c) \
    X(mi_heap_alloc_new, RAW, b) \
    X(mi_heap_alloc_new_n, RAW, b * c) \
    X(mi_heap_zalloc_small, FILLED, b) \
    X(mi_theap_malloc, RAW, b) \
    X(mi_theap_zalloc, FILLED, b) \
    X(mi_theap_calloc, FILLED, b * c) \
    X(mi_theap_malloc_small, RAW, b) \
    X(mi_theap_zalloc_small, FILLED, b) \
    X(mi_theap_malloc_aligned, RAW, b) \
    X(mi_theap_zalloc_aligned, FILLED, b) \
    X(mi_theap_realloc, MOVE, b, c) \
    X(mi_theap_rezalloc, MOVE, b, c) \
    X(mi_theap_alloc_new, RAW, b) \
    X(mi_theap_alloc_new_n, RAW, b * c) \
    X(mi_theap_alloc_new_nothrow, RAW, b) \
    X(mi_wmalloc_small, RAW, a * sizeof(size_t)) \
    X(mi_wzalloc_small, FILLED, a * sizeof(size_t)) \
    X(mi_theap_wmalloc_small, RAW, b * sizeof(size_t)) \
    X(mi_theap_wzalloc_small, FILLED, b * sizeof(size_t)) \
    X(mi_umalloc, TELLS, b, RAW(a)) \
    X(mi_ucalloc, TELLS, c, FILLED(a * b)) \
    X(mi_urealloc, TELLS, d, MOVE(a, b)) \
    X(mi_umalloc_aligned, TELLS, c, RAW(a)) \
    X(mi_uzalloc_aligned, TELLS, c, FILLED(a)) \
    X(mi_umalloc_small, TELLS, b, RAW(a)) \
    X(mi_uzalloc_small, TELLS, b, FILLED(a)) \
    X(mi_dupenv_s, OUT_TEXT, ) \
    X(mi_stats_get_json, TEXT, a && b) \
    X(mi_stats_as_json, TEXT, b && c) \
    X(mi_heap_stats_get_json, TEXT, b && c) \
    X(mi_subproc_stats_get_json, TEXT, b && c) \
    X(mi_usable_size, SLACK, ) \
    X(mi_malloc_usable_size, SLACK, ) \
    X(mi_malloc_size, SLACK, ) \
    X(mi_good_size, SLACK, ) \
    X(mi_malloc_good_size, SLACK, ) \
    X(mi_free, FREE, a) \
    X(mi_cfree, FREE, a) \
    X(mi_free_size, FREE, a) \
    X(mi_free_aligned, FREE, a) \
    X(mi_free_size_aligned, FREE, a) \
    X(mi_free_small, FREE, a) \
    X(mi_free_small_nonnull, FREE, a) \
    X(mi_free_small_local, FREE, a) \
    X(mi_free_small_local_nonnull, FREE, a) \
    X(mi_ufree, FREE, a) \
    X(mi_heap_destroy, BULK, bulk_before_heap_destroy(a)) \
    X(mi_subproc_destroy, BULK, bulk_before_subproc_destroy(a)) \
    X(mi_heap_new, OWN, ) \
    X(mi_heap_new_in_arena, OWN, ) \
    X(mi_heap_new_ex, OWN, ) \
    X(mi_heap_new_qsbr, OWN, ) \
    X(mi_heap_theap, OWN, ) \
    X(mi_heap_visit_blocks, TOOL, ) \
    X(mi_subproc_visit_heaps, TOOL, ) \
    X(mi_heap_main, TOOL, ) \
    X(mi_version, TOOL, )

/* Names from other systems, which tcmalloc and mimalloc define too. Anywhere else they may mean
 * anything, or lead to malloc. */
#define BORROWED_HOOKS(X) \
    X(cfree, FREE, a) \
    X(vfree, FREE, a) \
    X(__libc_cfree, FREE, a) \
    X(__posix_memalign, OUT, c) \
    X(reallocf, MOVE_OR_FREE, a, b) \
    X(reallocarr, MOVE_OUT, b * c) \
    X(strdup, FILLED, text_size(result)) \
    X(strndup, FILLED, text_size(result)) \
    X(malloc_size, SLACK, ) \
    X(malloc_good_size, SLACK, )

#define ALLOCATOR_HOOKS(X) \
    LIBC_HOOKS(X) C23_HOOKS(X) NEW_HOOKS(X) DELETE_HOOKS(X) \
    JEMALLOC_HOOKS(X) PREFIXED_HOOKS(X) TCMALLOC_HOOKS(X) MIMALLOC_HOOKS(X) BORROWED_HOOKS(X)

/* Sites that none of those makes. After the blocks of a pool and of Python's two domains come the
 * program's own mappings: `reserve` is an mmap with no access yet, and `pool` a block that a pool has carved up. */
#define OTHER_HOOKS(X) \
    X(FORKTAIL_ALLOC, , ) X(PyMem_Malloc, , ) X(PyObject_Malloc, , ) \
    X(mmap, , ) X(mremap, , ) X(sbrk, , ) X(reserve, , ) X(pool, , )

enum hook {
#define X(name, ...) HOOK_##name,
    ALLOCATOR_HOOKS(X)
    OTHER_HOOKS(X)
#undef X
    HOOK_COUNT,
    ALLOCATOR_HOOK_COUNT = HOOK_FORKTAIL_ALLOC,
    LIBC_HOOK_COUNT = HOOK_free_sized,
};
/* clang-format on */

/* Only mallctl, and mimalloc's functions that allocate, have more than four arguments. */
#define HOOK_MAY_TAKE_SIX(hook)                               \
    ((hook) == HOOK_mallctl || (hook) == HOOK_mallctlbymib || \
     ((hook) >= HOOK_mi_malloc && (hook) < HOOK_mi_usable_size))

#define HOOK_IS_PYTHONS(hook) ((hook) == HOOK_PyMem_Malloc || (hook) == HOOK_PyObject_Malloc)

#define HOOK_IS_TOOL(hook)              \
    ((hook) == HOOK_mallctlnametomib || \
     ((hook) >= HOOK_mi_heap_visit_blocks && (hook) <= HOOK_mi_version))
