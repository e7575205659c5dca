#include "types.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/chunk.h"
#include "output/packets.h"
#include "output/trace.h"

#define LONGEST_FIELD_NAME 255
#define FIELD_NAME_BYTES (LONGEST_FIELD_NAME + 32)

static const char stream_declaration[] =
    "typealias integer { size = 32; align = 8; signed = false; map = clock.monotonic.value; } "
    ":= short_moment;\n"
    "stream {\n"
    "  id = 0;\n"
    "  packet.context := struct {\n"
    "    " PACKET_CONTEXT "\n"
    "    s32 pid; s32 tid; integer { size = 8; align = 8; encoding = UTF8; } procname[16];\n"
    "  };\n"
    "  event.header := struct { u16 id; short_moment timestamp; };\n"
    "};\n";

static struct type **types;
static size_t type_count, type_capacity;
static struct id_map type_numbers;

static FILE *declarations;
static char *declared;
static size_t declared_size;
static uint16_t last_id, published_id;

static void send_type(const struct description *description) {
    static const char *const kinds[] = {"event", "span", "counter"};
    event_begin(EVENT_tracepoint);
    put_string(description->name);
    put_string(kinds[description->kind]);
    event_send(STREAM_PROCESSES);
}

/* Readers differ on escapes, so a name gets none. */
static char quotable(char letter) {
    return isgraph((unsigned char)letter) && letter != '"' && letter != '\\' ? letter : '_';
}

struct type *type_for(const char *text, const uint64_t *constants, size_t constant_count) {
    size_t size = constant_count * sizeof *constants;
    uint64_t key = hash_bytes(hash_bytes(1, text, strlen(text)), constants, size) | 1;
    uint32_t number = id_map_find(&type_numbers, key);
    if (number)
        return types[number - 1];
    struct description description;
    if (!description_parse(text, &description) || description.constant_count != constant_count)
        return NULL;
    for (char *at = description.name; *at; at++)
        *at = quotable(*at);
    struct type *type = allocate(sizeof *type);
    *type = (struct type){description, copy_string(text), .constants = allocate(size)};
    if (size)
        memcpy(type->constants, constants, size);
    RESERVE(types, type_capacity, type_count + 1);
    types[type_count++] = type;
    *id_map_slot(&type_numbers, key) = type_count;
    send_type(&description);
    return type;
}

struct names {
    char taken[2 * MAX_FIELDS + 2][FIELD_NAME_BYTES];
    size_t count;
};

/* An identifier that the event does not have yet. Readers take off the first underscore, which is
 * how a field can be named like a keyword. */
static const char *new_name(struct names *names, const char *before, const char *text,
                            const char *after) {
    char *name = names->taken[names->count];
    int length = snprintf(name, FIELD_NAME_BYTES, "_%s%.*s%s", before,
                          (int)MIN(strcspn(text, " ;"), LONGEST_FIELD_NAME), text, after);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    if (length == 1 || !strcmp(name, "_Bool") || !strcmp(name, "_Complex") ||
        !strcmp(name, "_Imaginary")) /* the underscore made these keywords */
        strcpy(name + length++, "_");
    for (size_t i = 0, copies = 1; i < names->count; i++)
        if (!strcmp(names->taken[i], name))
            sprintf(name + length, "_%zu", ++copies), i = -1;
    names->count++;
    return name;
}

static void declare_number(FILE *out, const struct field *field) {
    if (field->type == 'f')
        fprintf(out, "floating_point { exp_dig = %d; mant_dig = %d; align = 8; }",
                field->size == 4 ? 8 : 11, field->size == 4 ? 24 : 53);
    else if (field->type == 'x' || field->is_hex)
        fprintf(out, "integer { size = %d; align = 8;%s base = 16; }", 8 * field->size,
                field->is_hex ? " signed = true;" : "");
    else
        fprintf(out, "%c%d", field->type == 'i' ? 's' : 'u', 8 * field->size);
}

/* A label loses its scope, as in State::BUSY. */
static void declare_enum(FILE *out, const char *labels, const uint64_t *constants, size_t count) {
    fputs("enum : s64 {", out);
    labels += strcspn(labels, " ,;"); /* past the field's name */
    for (size_t i = 0; i < count; i++) {
        const char *end = description_label_end(labels), *start = labels + strspn(labels, " ");
        for (const char *at = start; at + 1 < end && *at != '('; at++)
            start = at[0] == ':' && at[1] == ':' ? at + 2 : start;
        while (end > start && end[-1] == ' ')
            end--;
        fprintf(out, "%s \"%s", i ? "," : "", start < end ? "" : "_");
        for (; start < end; start++)
            fputc(*start == ' ' ? ' ' : quotable(*start), out);
        fprintf(out, "\" = %lld", (long long)constants[i]);
        end += strspn(end, " ");
        labels = end + (*end == ',');
    }
    fputs(" }", out);
}

/* Two constants give each label's range. Quotes are escaped as LTTng does it. */
static void declare_lttng_enum(FILE *out, const struct field *field, const char *at,
                               const uint64_t *constants) {
    fprintf(out, "enum : %c%d {", field->type == 'i' ? 's' : 'u', 8 * field->size);
    at += strcspn(at, " ");
    for (size_t i = 0; i < field->label_count; i++, constants += 2) {
        bool is_ordered = field->type == 'i' ? (int64_t)constants[0] <= (int64_t)constants[1]
                                             : constants[0] <= constants[1];
        fputs(i ? ", \"" : " \"", out);
        for (const char *label = description_next_label(&at); label < at; label++) {
            if (*label == '"' || *label == '\\')
                fputc('\\', out);
            fputc(iscntrl((unsigned char)*label) ? '_' : *label, out);
        }
        fprintf(out, field->type == 'i' ? "\" = %lld ... %lld" : "\" = %llu ... %llu",
                (long long)constants[0], (long long)constants[is_ordered]);
    }
    fputs(" }", out);
}

static void declare_field(FILE *out, const struct field *field, const char *text,
                          const uint64_t *constants, struct names *names) {
    const char *length = NULL;
    if (field->is_run && field->type != 's' && !field->is_fixed)
        fprintf(out, " u16 %s;", length = new_name(names, "_", text, "_length"));
    fputc(' ', out);
    if (field->type == 's')
        fputs("string", out);
    else if (field->type == 'e')
        declare_enum(out, text, constants, field->label_count);
    else if (field->label_count)
        declare_lttng_enum(out, field, text, constants);
    else
        declare_number(out, field);
    fprintf(out, " %s", new_name(names, "", text, ""));
    if (field->is_fixed)
        fprintf(out, "[%d]", field->fixed_count);
    fprintf(out, length ? "[%s];" : ";", length);
}

static void declare_fields(FILE *out, const struct type *type, struct names *names) {
    const uint64_t *constants = type->constants;
    for (size_t i = 0; i < type->description.field_count; i++) {
        const struct field *field = &type->description.fields[i];
        if (!field->is_hidden)
            declare_field(out, field, type->text + field->name, constants, names);
        constants += field->label_count * (1 + type->description.is_lttng);
    }
}

uint16_t type_declare(struct type *type, unsigned variant) {
    static struct names names;
    const struct description *description = &type->description;
    if (last_id == UINT16_MAX)
        return 0;
    if (!declarations) {
        declarations = open_memstream(&declared, &declared_size);
        fputs(stream_declaration, declarations);
    }
    const char *phase = variant == VARIANT_END ? "_end" : "_begin";
    fprintf(declarations,
            "event { name = \"%s%s\"; id = %d; stream_id = 0; loglevel = %d; fields := struct {\n ",
            description->name, description->kind == KIND_SPAN ? phase : "", ++last_id,
            description->level);
    names.count = 0;
    if (variant == VARIANT_END)
        fputs(" u64 _duration_ns;", declarations);
    else
        declare_fields(declarations, type, &names);
    if (variant & VARIANT_CUT)
        fprintf(declarations, " u32 %s;", new_name(&names, "", "forktail_cut_bytes", ""));
    if (variant & VARIANT_STACK)
        fprintf(declarations, " u32 %s;", new_name(&names, "", "forktail_stack", ""));
    fputs("\n}; };\n", declarations);
    return type->ids[variant] = last_id;
}

bool types_publish(const uint8_t uuid[16]) {
    static uint32_t exists_in; /* a chunk, plus 1 */
    if (exists_in > this_chunk.serial && published_id == last_id)
        return true;
    if (declarations)
        fflush(declarations);
    if (!metadata_write("events", "events.copy", uuid,
                        declarations ? declared : stream_declaration))
        return false;
    published_id = last_id;
    exists_in = this_chunk.serial + 1;
    return true;
}
