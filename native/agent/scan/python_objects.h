/* Recognises Python's objects in blocks. Call only inside memory_guarded.
 *
 * A block holds, in this order: two words of the debugging allocator's, if that is in use; two for
 * an instance's dictionary, if its type asks for them; a container's two links in one of the
 * garbage collector's lists; and the object, which begins with its reference count and its type. */
#pragma once

#include "heap/blocks.h"
#include "python/interpreter.h"

/* NULL unless the process has an interpreter whose objects are blocks. */
const struct interpreter *python_objects_interpreter(void);

/* Whether the pointer is to a container's links. The collector's lists lead to every container,
 * leaked or not, and hold no reference. */
bool python_objects_is_link(const struct python *python, const struct block *block,
                            uintptr_t pointer);

/* Whether it may be the interpreter's usual pointer to the block: past such headers or the prefix
 * of a dictionary's values, and perhaps with a tag in its low bits. */
bool python_objects_is_past_header(const struct block *block, uintptr_t pointer);

/* The address of the block's object if the collector tracks it, or 0. */
uintptr_t python_objects_container(const struct python *python, const struct block *block);

uint32_t python_objects_references(uintptr_t object);

/* Whether the block has an object that the interpreter has decided never to free. */
bool python_objects_is_immortal(const struct python *python, const struct block *block);

/* The array of a container that is a list, and not of a subclass; or 0. */
uintptr_t python_objects_list_items(uintptr_t container);
