#include "filter.h"

#define ARRAY '[' /* the type of one that has not been indexed */

/* The next program that is for this name, or NULL. */
static const char *next_program(const char **rules, const char *name, filter_matcher *matches) {
    while (**rules) {
        const char *at = *rules;
        while (*(*rules)++)
            ;
        if (*at++ != RULE_FILTER)
            continue;
        char glob[MAX_NAME_BYTES];
        size_t length = 0;
        while (*at && *at != ' ' && length < sizeof glob - 1)
            glob[length++] = *at++;
        glob[length] = 0;
        if (*at == ' ' && matches(glob, name))
            return at + 1;
    }
    return NULL;
}

static size_t count_steps(const char *rules, const char *name, filter_matcher *matches,
                          size_t *bytes) {
    size_t count = 0;
    for (const char *at; (at = next_program(&rules, name, matches));)
        for (; *at; ++*bytes)
            count += *at++ == ',';
    return count;
}

size_t filter_size(const char *rules, const char *name, filter_matcher *matches) {
    size_t bytes = sizeof(struct filter), count = count_steps(rules, name, matches, &bytes);
    return count ? bytes + count * sizeof(struct filter_step) : 0;
}

static unsigned digit(char letter) {
    return letter <= '9' ? letter - '0' : letter - 'a' + 10;
}

/* Reads it both ways: as a number into the step, and as text into `texts`. */
static const char *read_operand(const char *at, struct filter_step *step, char **texts) {
    for (; *at && *at != ','; at++) {
        step->values[0] = step->values[0] << 4 | digit(*at);
        char letter = *at;
        if (letter == '%' && at[1] && at[2])
            letter = digit(at[1]) << 4 | digit(at[2]), at += 2;
        *(*texts)++ = letter;
    }
    ++*texts;
    return *at ? at + 1 : NULL;
}

static bool is_named(const char *own, const char *wanted) {
    for (; *own != ' ' && *own != ';'; own++)
        if (filter_name_letter(*own) != *wanted++)
            return false;
    return !*wanted;
}

static char value_type(const struct filter_step *load) {
    return load->type == FILTER_REAL || load->type == FILTER_TEXT ? load->type : FILTER_INTEGER;
}

/* Returns the type of its value, or 0 if there is no such field. */
static char bind_field(struct filter_step *step, const char *name,
                       const struct description *description, const char *text) {
    const struct field *field = description->fields;
    for (; field < description->fields + description->field_count; field++) {
        if (is_named(text + field->name, name)) {
            step->type = field->type;
            step->size = field->size;
            step->is_swapped = field->is_swapped;
            return field->is_run && field->type != 's' ? ARRAY : value_type(step);
        }
        step->word += 1 + field->is_run;
    }
    return 0;
}

static bool is_number(char type) {
    return type == FILTER_INTEGER || type == FILTER_REAL;
}

static bool is_text(char type) {
    return type == FILTER_TEXT || type == FILTER_PATTERN;
}

/* What is known of the values on the stack. An && or || waits there for its second side. */
struct pending {
    char type;
    struct filter_step *jump;
};

/* Returns the new top of the stack, whose type is 0 if the operands do not fit. */
static struct pending *bind_operator(struct filter_step *step, struct pending *top,
                                     const struct filter *filter) {
    char type = step->type = top->type;
    bool fits = is_number(type);
    top->type = FILTER_INTEGER;
    switch (step->operation) {
    case FILTER_INDEX:
        fits = type == ARRAY;
        step[-1].is_item = true;
        step[-1].values[0] = step->values[0];
        top->type = value_type(step - 1);
        break;
    case FILTER_PLUS:
    case FILTER_MINUS:
        top->type = type;
        break;
    case FILTER_NOT:
        break;
    case FILTER_INVERT:
    case FILTER_REQUIRE:
        fits = type == FILTER_INTEGER;
        break;
    case FILTER_AND:
    case FILTER_OR:
        top->jump = step;
        break;
    case FILTER_JOIN:
        if ((--top)->jump)
            top->jump->values[0] = step - filter->steps;
        break;
    default:
        step->right_type = type;
        step->type = (--top)->type;
        top->type = FILTER_INTEGER;
        if (step->operation != FILTER_COMPARE)
            fits = type == FILTER_INTEGER && step->type == FILTER_INTEGER;
        else
            fits = fits ? is_number(step->type) : is_text(type) && is_text(step->type);
    }
    top->type = fits ? top->type : 0;
    return top;
}

void filter_bind(struct filter *filter, const char *rules, const struct description *description,
                 const char *text, filter_matcher *matches) {
    const char *name = description->name;
    char *texts = (char *)(filter->steps + count_steps(rules, name, matches, &(size_t){0}));
    for (const char *at; (at = next_program(&rules, name, matches));) {
        struct pending stack[FILTER_DEPTH + 1] = {{0}}, *top = stack;
        while (*at) {
            struct filter_step step = {.operation = *at};
            char *operand = texts, loaded = *at;
            if (!(at = read_operand(at + 1, &step, &texts)))
                return;
            if (is_text(loaded)) {
                step.values[0] = (uintptr_t)operand;
                step.values[1] = texts - operand;
            } else if (loaded == FILTER_FIELD) {
                loaded = bind_field(&step, operand, description, text);
            } else if (loaded == FILTER_CONTEXT) {
                step.word = MIN(step.values[0], CONTEXT_NAME);
                filter->contexts |= 1 << step.word;
                loaded = step.type = step.word == CONTEXT_NAME ? FILTER_TEXT : FILTER_INTEGER;
                step.size = sizeof(uint64_t);
            }
            struct filter_step *kept = &filter->steps[filter->step_count++];
            *kept = step;
            if (loaded == step.operation && !is_number(loaded) && !is_text(loaded))
                top = top > stack ? bind_operator(kept, top, filter) : stack;
            else if (top < stack + FILTER_DEPTH)
                *++top = (struct pending){loaded, NULL};
            else
                return;
            if (top == stack || !top->type)
                return;
        }
    }
    filter->fits = true;
}
