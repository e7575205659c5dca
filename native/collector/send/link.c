#include "link.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "alarms.h"
#include "base/crc32.h"
#include "dial.h"
#include "requests.h"
#include "settings.h"
#include "spool.h"

#define LOOKUP_POLL_NS (5 * MILLISECOND_NS)
#define FIRST_PAUSE_NS (10 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS SECOND_NS
#define HURRIED_PAUSE_NS (100 * MILLISECOND_NS)
#define PING_NS (5 * SECOND_NS)
/* How long the relay may owe an answer. It doubles until there is progress, for a slow link. */
#define FIRST_PATIENCE_NS (4 * SECOND_NS)
#define LONGEST_PATIENCE_NS (64 * SECOND_NS)
/* Trouble that is over sooner is not worth a line, and the lines must not fill their pipe. */
#define MENTION_NS (3 * SECOND_NS)
#define MOST_MENTIONS 20

struct link_status link_status;

static enum { UNSTARTED, PAUSED, CONNECTING, GREETING, SENDING, CLOSED } state;
static int in_fd = -1, out_fd = -1;
static uint64_t deadline, pause_ns, patience_ns = FIRST_PATIENCE_NS, troubled_since;
static bool is_owed, is_hurried;
static void (*refill_spool)(void);

/* A frame that is not in the spool. It goes out between two of those that are. */
static uint8_t aside[LARGEST_HELLO_BYTES];
static size_t aside_size, aside_done;
static uint8_t replies[FRAME_HEAD_BYTES + LARGEST_REPLY_BYTES];
static size_t reply_size;

static void hang_up(void) {
    alarms_set(-1, -1, NEVER);
    if (out_fd != in_fd)
        close(out_fd);
    if (in_fd >= 0)
        close(in_fd);
    in_fd = out_fd = -1;
    link_status.clean_bytes = 0;
}

static void mention(void) {
    static unsigned count;
    if (!is_hurried &&
        (link_status.has_given_up || (!link_status.is_troubled && count++ < MOST_MENTIONS)))
        report("relay %s; the program runs on%s", link_status.trouble,
               link_status.has_given_up ? "" : ", and forktail keeps trying");
    link_status.is_troubled = true;
}

enum severity { PASSING, SERIOUS, FINAL };

__attribute__((format(printf, 2, 3))) static void break_off(enum severity severity,
                                                            const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = snprintf(link_status.trouble, sizeof link_status.trouble, "%s ", sending.label);
    vsnprintf(link_status.trouble + length, sizeof link_status.trouble - length, format, arguments);
    va_end(arguments);
    hang_up();
    uint64_t now = now_ns();
    troubled_since = troubled_since ? troubled_since : now;
    link_status.has_given_up = severity == FINAL || !sending.host;
    if (link_status.has_given_up || severity == SERIOUS || now - troubled_since >= MENTION_NS)
        mention();
    bool tries_next = state <= CONNECTING && dial_has_more();
    if (!tries_next)
        pause_ns = MIN(MAX(2 * pause_ns, FIRST_PAUSE_NS),
                       is_hurried ? HURRIED_PAUSE_NS : LONGEST_PAUSE_NS);
    state = link_status.has_given_up ? CLOSED : PAUSED;
    deadline = state == CLOSED ? NEVER : now + (tries_next ? 0 : pause_ns);
}

/* ssh may take any time to start, and a pipe cannot be opened again, so only TCP has deadlines. */
static void expect(bool answer) {
    is_owed = answer;
    deadline = sending.host ? now_ns() + (answer ? patience_ns : PING_NS) : NEVER;
}

static void greet(void) {
    aside_size = frame_hello(aside, &sending.identity, sending.token, spool.acknowledged);
    aside_done = reply_size = 0;
    state = GREETING;
    expect(true);
}

static void open_connection(void) {
    const char *cause;
    if (!sending.host) {
        greet();
        return;
    }
    enum dialled outcome = dial(&in_fd, &cause);
    if (outcome == DIAL_LOOKING_UP) {
        deadline = now_ns() + LOOKUP_POLL_NS;
    } else if (outcome == DIAL_FAILED) {
        break_off(PASSING, "cannot be reached: %s", cause);
    } else {
        out_fd = in_fd;
        state = CONNECTING;
        expect(true);
    }
}

static void check_connection(void) {
    int error = 0;
    if (poll(&(struct pollfd){.fd = out_fd, .events = POLLOUT}, 1, 0) < 1)
        return;
    getsockopt(out_fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error)
        break_off(PASSING, "cannot be reached: %s", strerror(error));
    else
        greet();
}

static void acknowledge(uint64_t number) {
    if (number > spool.acknowledged) {
        size_t held = spool.bytes;
        spool_acknowledge(number);
        link_status.clean_bytes += held - spool.bytes;
        if (link_status.is_troubled && !is_hurried)
            report("relay %s takes the recording now", sending.label);
        link_status.progress_at = now_ns();
        *link_status.trouble = link_status.is_troubled = false;
        troubled_since = pause_ns = 0;
        patience_ns = FIRST_PATIENCE_NS;
    }
    expect(!spool_is_empty());
}

/* What the relay says ends up on a terminal, and in a protocol of lines. */
static void copy_printable(char *text, size_t room, const uint8_t *bytes, size_t size) {
    size = MIN(size, room - 1);
    for (size_t i = 0; i < size; i++)
        text[i] = bytes[i] < ' ' || bytes[i] == 0x7f ? '?' : bytes[i];
    text[size] = 0;
}

static void obey(const struct frame_head *head, const uint8_t *payload) {
    char text[LARGEST_REPLY_BYTES];
    uint64_t sent = spool.unsent ? spool.unsent->number - 1 : spool.begun;
    if (head->type == FRAME_REFUSAL && head->size) { /* the same in every version */
        copy_printable(text, sizeof text, payload + 1, head->size - 1);
        link_status.was_refused = true;
        break_off(MIN(*payload, FINAL), "refused the recording: %s", text);
    } else if (head->version != PROTOCOL_VERSION) {
        break_off(FINAL, "speaks version %u of the protocol, and this forktail %u; use one release",
                  head->version, PROTOCOL_VERSION);
    } else if (head->type == FRAME_WELCOME && state == GREETING && head->size &&
               head->number <= spool.begun) {
        copy_printable(link_status.folder, sizeof link_status.folder, payload, head->size);
        dial_succeeded();
        state = SENDING;
        acknowledge(head->number);
        spool_rewind();
    } else if (head->type == FRAME_ACK && state == SENDING && head->number <= sent) {
        acknowledge(head->number);
    } else if (head->type == FRAME_REQUEST && state == SENDING) {
        requests_pass_on(head->number, payload, head->size);
    } else {
        break_off(PASSING, "does not keep to the protocol");
    }
}

static bool is_open(void) {
    return state == GREETING || state == SENDING;
}

static void take_replies(void) {
    while (is_open() && reply_size >= FRAME_HEAD_BYTES) {
        struct frame_head head;
        const uint8_t *payload = replies + FRAME_HEAD_BYTES;
        bool is_sound = frame_read_head(replies, &head) && head.size <= LARGEST_REPLY_BYTES;
        if (is_sound && reply_size < FRAME_HEAD_BYTES + head.size)
            return;
        if (!is_sound || crc32_update(0, payload, head.size) != head.payload_crc) {
            break_off(PASSING, "answers with garbage, so it may be no forktail relay");
            return;
        }
        obey(&head, payload);
        memmove(replies, payload + head.size, reply_size -= FRAME_HEAD_BYTES + head.size);
    }
}

static void receive(void) {
    /* Bounded, so that a peer which never stops talking cannot hold up the collector. */
    for (int reads = 0; reads < 16 && is_open(); reads++) {
        ssize_t size = read(in_fd, replies + reply_size, sizeof replies - reply_size);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size <= 0) {
            break_off(PASSING, "was lost: %s", size ? strerror(errno) : "it closed the connection");
            return;
        }
        reply_size += size;
        take_replies();
    }
}

static bool has_output(void) {
    return is_open() && (aside_done < aside_size || (state == SENDING && spool_has_output()));
}

static void transmit(void) {
    for (int writes = 0; writes < 4 && has_output(); writes++) {
        bool is_aside = aside_done < aside_size;
        ssize_t size = is_aside ? write(out_fd, aside + aside_done, aside_size - aside_done)
                                : spool_write(out_fd);
        int error = errno;
        if (!is_owed)
            expect(true);
        if (size < 0 && error != EAGAIN) {
            receive(); /* a refusal says more */
            if (is_open())
                break_off(PASSING, "was lost: %s", strerror(error));
        }
        if (size < 0)
            return;
        aside_done += is_aside ? size : 0;
    }
}

static void meet_deadline(void) {
    if (state == PAUSED) {
        open_connection();
    } else if (is_owed) {
        unsigned seconds = patience_ns / SECOND_NS;
        if (state != CONNECTING)
            patience_ns = MIN(2 * patience_ns, LONGEST_PATIENCE_NS);
        break_off(PASSING, "has not answered for %u s", seconds);
    } else if (!spool_has_output()) {
        frame_seal(aside, FRAME_PING, spool.acknowledged, 0);
        aside_size = FRAME_HEAD_BYTES;
        aside_done = 0;
    }
}

void link_advance(void) {
    static bool is_advancing;
    if (state == UNSTARTED || state == CLOSED || is_advancing)
        return;
    is_advancing = true;
    receive();
    if (state == CONNECTING)
        check_connection();
    if (now_ns() >= deadline)
        meet_deadline();
    refill_spool();
    transmit();
    if (!alarms_set(in_fd, state == CONNECTING || has_output() ? out_fd : -1, deadline))
        break_off(FINAL, "cannot be waited for: %s; give pipes or a socket", strerror(errno));
    is_advancing = false;
}

static void wake(void) {
    if (state == UNSTARTED)
        state = PAUSED;
    link_advance();
}

void link_init(void (*refill)(void)) {
    refill_spool = refill;
    in_fd = sending.in_fd;
    out_fd = sending.out_fd;
    alarms_init(wake);
}

void link_hurry(void) {
    is_hurried = true;
    if (state == PAUSED)
        deadline = 0;
    wake();
}

void link_close(void) {
    hang_up();
    state = CLOSED;
}
