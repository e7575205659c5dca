#include "places.h"

#include <stdlib.h>
#include <string.h>

#include "base/chunk.h"
#include "binaries.h"
#include "ledger.h"
#include "trace.h"

#define LONGEST_RUN 2048

static struct place {
    uint32_t id, binary;
    uint64_t offset;
    uint32_t told_in, distance; /* into its function, plus 1 */
} *places;
static size_t count, capacity;

/* A hash table of indexes of `places`, plus 1. An id_map would take four times the memory. */
static uint32_t *slots;
static size_t slot_count;

static uint32_t *wanted; /* indexes of `places` */
static size_t wanted_count, wanted_capacity;

static int by_id(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static struct place *find(uint32_t id) {
    if (id - 1 < count && places[id - 1].id == id) /* as all are, until some are forgotten */
        return &places[id - 1];
    return count ? bsearch(&id, places, count, sizeof *places, by_id) : NULL;
}

static uint32_t *slot_of(uint32_t binary, uint64_t offset) {
    for (size_t at = hash_step(hash_step(1, binary), offset);; at++) {
        uint32_t *slot = &slots[at & (slot_count - 1)];
        if (!*slot || (places[*slot - 1].offset == offset && places[*slot - 1].binary == binary))
            return slot;
    }
}

static void index_all(void) {
    free(slots);
    for (slot_count = 256; slot_count <= 2 * count;)
        slot_count *= 2;
    slots = allocate(slot_count * sizeof *slots);
    for (size_t i = 0; i < count; i++)
        *slot_of(places[i].binary, places[i].offset) = i + 1;
}

uint32_t places_find(uint32_t binary, uint64_t offset) {
    if (slot_count <= 2 * count)
        index_all();
    uint32_t index = *slot_of(binary, offset);
    if (!index)
        return 0;
    places_use(&places[index - 1].id, 1);
    return places[index - 1].id;
}

void places_add(uint32_t id, uint32_t binary, uint64_t offset) {
    RESERVE(places, capacity, count + 1);
    places[count++] = (struct place){id, binary, offset, .told_in = this_chunk.serial};
    *slot_of(binary, offset) = count;
    binary_use(binary, offset);
}

void places_set_function(uint32_t id, uint32_t distance) {
    struct place *place = find(id);
    if (place)
        place->distance = distance + 1;
}

void places_use(const uint32_t *ids, size_t id_count) {
    for (size_t i = 0; count && i < id_count; i++) {
        struct place *place = find(ids[i]);
        if (!place || place->told_in == this_chunk.serial)
            continue;
        place->told_in = this_chunk.serial;
        RESERVE(wanted, wanted_capacity, wanted_count + 1);
        wanted[wanted_count++] = place - places;
        binary_use(place->binary, place->offset);
        ledger_recall(OF_LOCATION, place->id);
        if (place->distance)
            location_set_function(place->id, place->distance - 1);
    }
}

void places_use_all(void) {
    for (size_t i = 0; i < count; i++)
        if (binary_is_lasting(places[i].binary))
            places_use(&places[i].id, 1);
}

/* The frames of one stack were mostly numbered in a row, so runs are long enough. */
void places_flush(void) {
    static uint32_t binaries[LONGEST_RUN];
    static uint64_t offsets[LONGEST_RUN];
    if (!wanted_count)
        return;
    qsort(wanted, wanted_count, sizeof *wanted, by_id);
    for (size_t at = 0, length; at < wanted_count; at += length) {
        const struct place *run = &places[wanted[at]];
        for (length = 1; at + length < wanted_count && length < LONGEST_RUN &&
                         places[wanted[at + length]].id == run->id + length;)
            length++;
        for (size_t i = 0; i < length; i++)
            binaries[i] = run[i].binary, offsets[i] = run[i].offset;
        locations_send(run->id, binaries, offsets, length);
    }
    wanted_count = 0;
}

void places_sweep(void) {
    size_t left = 0;
    for (const struct place *place = places; place < places + count; place++)
        if (place->binary ? !binary_is_retired(place->binary) : place->told_in == this_chunk.serial)
            places[left++] = *place;
    if (left == count)
        return;
    count = left;
    index_all();
}
