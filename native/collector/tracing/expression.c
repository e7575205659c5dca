#include "expression.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "filter.h"

#define MAX_TEXT_BYTES 1024
#define MAX_NESTING 32
#define BLANKS " \t\r\n"
#define QUOTED_BYTES 60

/* A value's type is the operation that loads such a constant, or FILTER_FIELD for any. */

static struct parser {
    const char *text, *at;
    void (*refuse)(const char *why);
    FILE *out;
    char **name;
    unsigned depth, nesting;
} parser;

static const char *quoted(const char *text, size_t most) {
    return formatted("'%.*s%s'", (int)most, text, strlen(text) > most ? "..." : "");
}

static _Noreturn void refuse_at(const char *place, const char *why) {
    size_t column = 1;
    for (const char *at = parser.text; at < place; at++)
        column += (*at & 0xc0) != 0x80;
    char *line = formatted("--filter %s: column %zu, at %s: %s", quoted(parser.text, QUOTED_BYTES),
                           column, *place ? quoted(place, QUOTED_BYTES / 3) : "the end", why);
    for (char *at = line; *at; at++)
        *at = iscntrl((unsigned char)*at) ? ' ' : *at;
    parser.refuse(line);
    abort();
}

/* Moves past blanks and comments. */
static const char *next_token(void) {
    for (;;) {
        const char *at = parser.at += strspn(parser.at, BLANKS), *end;
        if (!strncmp(at, "//", 2))
            parser.at += strcspn(at, "\n");
        else if (strncmp(at, "/*", 2))
            return at;
        else if ((end = strstr(at + 2, "*/")))
            parser.at = end + 2;
        else
            refuse_at(at, "this comment is not closed");
    }
}

static bool take(const char *token) {
    bool is_next = !strncmp(next_token(), token, strlen(token));
    parser.at += is_next ? strlen(token) : 0;
    return is_next;
}

static size_t name_length(const char *at) {
    size_t length = 0;
    while (at[length] == filter_name_letter(at[length]))
        length++;
    return length;
}

static void put(char operation, uint64_t operand) {
    fprintf(parser.out, "%c%.0llx,", operation, (unsigned long long)operand);
}

static char read_number(uint64_t *value) {
    const char *start = parser.at;
    char *end, *real_end;
    double real = strtod(start, &real_end);
    errno = 0;
    *value = strtoull(start, &end, 0);
    bool is_real = real_end > end && start + strcspn(start, ".eEpP") < real_end;
    if (is_real)
        memcpy(value, &real, sizeof real), end = real_end;
    else if (errno == ERANGE)
        refuse_at(start, "this number needs more than 64 bits");
    parser.at = end + strspn(end, is_real ? "fFlL" : "uUlL");
    if (name_length(parser.at) || *parser.at == '.')
        refuse_at(start, "this is not a number");
    return is_real ? FILTER_REAL : FILTER_INTEGER;
}

/* As in LTTng, what C would take for a character is a string too. */
static char parse_string(void) {
    const char *start = parser.at++;
    char *bytes = allocate(strlen(start)), *end = bytes;
    for (char letter; (letter = *parser.at) != *start; parser.at++) {
        if (!letter)
            refuse_at(start, "this string is not closed");
        if (iscntrl((unsigned char)letter) && letter != '\t')
            refuse_at(parser.at, "a string cannot have a control character; match it with *");
        if (letter == '\\' && (!parser.at[1] || !strchr("\\*\"'", parser.at[1])))
            refuse_at(parser.at, "a backslash can only go before \\, * or a quote");
        *end++ = letter == '\\' ? *++parser.at : letter == '*' ? FILTER_STAR : letter;
    }
    parser.at++;
    char type = strchr(bytes, FILTER_STAR) ? FILTER_PATTERN : FILTER_TEXT;
    fputc(type, parser.out);
    for (const unsigned char *at = (unsigned char *)bytes; *at; at++)
        fprintf(parser.out, *at < ' ' || strchr("%,;", *at) ? "%%%02x" : "%c", *at);
    fputc(',', parser.out);
    free(bytes);
    return type;
}

static char parse_context(void) {
    static const char names[][9] = {"vpid", "vtid", "cpu_id", "procname"};
    const char *start = parser.at;
    bool is_context = take("$ctx") && take(".");
    for (size_t word = 0; is_context && word < COUNT_OF(names); word++) {
        if (name_length(next_token()) == strlen(names[word]) && take(names[word])) {
            put(FILTER_CONTEXT, word);
            return word == CONTEXT_NAME ? FILTER_TEXT : FILTER_INTEGER;
        }
    }
    refuse_at(start, "the contexts are $ctx.vpid, $ctx.vtid, $ctx.procname and $ctx.cpu_id");
}

static char parse_field(void) {
    char *name = *parser.name++ = strndup(parser.at, name_length(parser.at));
    fprintf(parser.out, "%c%s,", FILTER_FIELD, name);
    parser.at += strlen(name);
    if (take("[")) {
        const char *start = next_token();
        uint64_t index;
        if (!isdigit((unsigned char)*start) || read_number(&index) != FILTER_INTEGER)
            refuse_at(start, "an index must be a whole number");
        if (!take("]"))
            refuse_at(parser.at, "a ] is missing");
        put(FILTER_INDEX, index);
    }
    return FILTER_FIELD;
}

static bool is_text(char type) {
    return type == FILTER_TEXT || type == FILTER_PATTERN;
}

static void check_number(const char *place, char type, bool must_be_whole) {
    if (is_text(type))
        refuse_at(place, "a string can only be compared");
    if (must_be_whole && type == FILTER_REAL)
        refuse_at(place, "this needs an integer");
}

static char parse_binary(unsigned loosest);

static char parse_value(void) {
    const char *start = next_token();
    if (++parser.depth > FILTER_DEPTH)
        refuse_at(start, "this is nested too deeply");
    if (*start == '"' || *start == '\'')
        return parse_string();
    if (*start == '$')
        return parse_context();
    if (isdigit((unsigned char)start[*start == '.'])) {
        uint64_t value;
        char type = read_number(&value);
        put(type, value);
        return type;
    }
    if (!name_length(start))
        refuse_at(start, "a field, a number or a string is missing");
    return parse_field();
}

static char parse_unary(void) {
    const char *start = next_token();
    if (!*start || !strchr("(+-!~", *start))
        return parse_value();
    if (++parser.nesting > MAX_NESTING)
        refuse_at(start, "this is nested too deeply");
    parser.at++;
    char type = *start == '(' ? parse_binary(0) : parse_unary();
    parser.nesting--;
    if (*start != '(') {
        check_number(start, type, *start == FILTER_INVERT);
        put(*start, 0);
        return *start == FILTER_PLUS || *start == FILTER_MINUS ? type : FILTER_INTEGER;
    }
    if (!take(")"))
        refuse_at(start, "this is not closed");
    return type;
}

/* Unlike C's, the bitwise operators bind more tightly than comparisons. */
static const struct binary {
    char token[3], operation;
    uint8_t tightness, orders;
} binaries[] = {
    {"||", FILTER_OR, 0, 0},
    {"&&", FILTER_AND, 1, 0},
    {"<<", FILTER_LEFT, 7, 0},
    {">>", FILTER_RIGHT, 7, 0},
    {"==", FILTER_COMPARE, 2, ORDER_EQUAL},
    {"!=", FILTER_COMPARE, 2, ORDER_LESS | ORDER_GREATER | ORDER_NONE},
    {"<=", FILTER_COMPARE, 3, ORDER_LESS | ORDER_EQUAL},
    {">=", FILTER_COMPARE, 3, ORDER_GREATER | ORDER_EQUAL},
    {"<", FILTER_COMPARE, 3, ORDER_LESS},
    {">", FILTER_COMPARE, 3, ORDER_GREATER},
    {"|", FILTER_BIT_OR, 4, 0},
    {"^", FILTER_BIT_XOR, 5, 0},
    {"&", FILTER_BIT_AND, 6, 0},
};

/* NULL at the end, or at a closing parenthesis. */
static const struct binary *next_binary(void) {
    const char *at = next_token();
    for (const struct binary *each = binaries; each < binaries + COUNT_OF(binaries); each++)
        if (!strncmp(at, each->token, strlen(each->token)))
            return each;
    if (!*at || *at == ')')
        return NULL;
    refuse_at(at, *at == '='             ? "to compare, write =="
                  : *at == ':'           ? "to filter only some events, write 'GLOB if EXPRESSION'"
                  : strchr("+-*/%", *at) ? "there is no arithmetic"
                                         : "an operator is missing");
}

static void check_comparison(const char *place, const struct binary *binary, char left,
                             char right) {
    if (left != FILTER_FIELD && right != FILTER_FIELD && is_text(left) != is_text(right))
        refuse_at(place, "a string cannot be compared with a number");
    if (left == FILTER_PATTERN && right == FILTER_PATTERN)
        refuse_at(place, "only one side can have a *");
    if ((left == FILTER_PATTERN || right == FILTER_PATTERN) && strchr("<>", *binary->token))
        refuse_at(place, "a string with a * goes only with == and !=");
}

static char parse_binary(unsigned loosest) {
    char left = parse_unary();
    for (const struct binary *binary; (binary = next_binary()) && binary->tightness >= loosest;) {
        const char *place = parser.at;
        bool is_logical = binary->operation == FILTER_AND || binary->operation == FILTER_OR;
        parser.at += strlen(binary->token);
        if (is_logical)
            put(binary->operation, 0);
        char right = parse_binary(binary->tightness + 1);
        if (binary->orders) {
            check_comparison(place, binary, left, right);
        } else {
            check_number(place, left, !is_logical);
            check_number(place, right, !is_logical);
        }
        put(is_logical ? FILTER_JOIN : binary->operation, binary->orders);
        parser.depth--;
        left = FILTER_INTEGER;
    }
    return left;
}

static char *parse_glob(void) {
    const char *start = parser.at += strspn(parser.at, BLANKS);
    size_t length = strcspn(start, BLANKS);
    const char *after = start + length + strspn(start + length, BLANKS);
    if (name_length(after) != 2 || strncmp(after, "if", 2))
        return copy_string("");
    for (const char *at = start; at < start + length; at++)
        if (*at == ';' || *start == '!' || iscntrl((unsigned char)*at) || length >= MAX_NAME_BYTES)
            refuse_at(at, "this cannot match an event; write a glob such as app:*");
    parser.at = after + 2;
    return strndup(start, length);
}

struct expression expression_compile(const char *text, void (*refuse)(const char *why)) {
    struct expression made = {text, .names = allocate(MAX_TEXT_BYTES * sizeof *made.names)};
    size_t size;
    parser =
        (struct parser){text, text, refuse, open_memstream(&made.rule, &size), made.names, 0, 0};
    if (strlen(text) > MAX_TEXT_BYTES)
        refuse_at(text + MAX_TEXT_BYTES, "a filter can have at most 1,024 bytes");
    made.glob = parse_glob();
    fprintf(parser.out, "%c%s ", RULE_FILTER, *made.glob ? made.glob : "*");
    const char *start = next_token();
    check_number(start, parse_binary(0), true);
    if (*parser.at)
        refuse_at(parser.at, "this closes nothing");
    put(FILTER_REQUIRE, 0);
    fputc(0, parser.out);
    fclose(parser.out);
    return made;
}
