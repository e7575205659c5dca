#include "resume.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/recording_folder.h"
#include "plan.h"
#include "send/link.h"
#include "send/settings.h"
#include "send/unsent.h"
#include "session/delivery.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:+-"
#define STATUS_NOT_WHOLE 1

static void open_what_was_kept(const char *folder) {
    recording_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (recording_fd >= 0 && unsent_open())
        return;
    if (errno == ENOENT)
        REFUSE("%s holds nothing to send; it is removed once all of it has arrived", folder);
    if (errno == EWOULDBLOCK)
        REFUSE("%s is still being recorded or sent; wait for that to end", folder);
    REFUSE("%s/" UNSENT_FILE " cannot be read: %s", folder,
           errno == EBADMSG ? "it is damaged, or from another release" : strerror(errno));
}

void resume_run(void) {
    const char *folder = request.resume;
    if (!request.to || *request.command || request.pids.count || request.cgroup || request.all)
        REFUSE("--resume takes --to, and records nothing");
    send_option(OPTION_TO, plan_checked_address(request.to));
    if (request.token_file)
        send_option(OPTION_TOKEN_FILE, request.token_file);
    if (request.relay_timeout != NOT_GIVEN)
        send_option(OPTION_RELAY_TIMEOUT, formatted("%f", request.relay_timeout));
    send_options_end();
    open_what_was_kept(folder);
    signal(SIGPIPE, SIG_IGN);
    if (!loop_init())
        REFUSE("cannot start the sender: %s", strerror(errno));

    bool is_whole = unsent.has_end_frame;
    if (!delivery_resume())
        REFUSE("%s; %s is kept, so run this again", link_status.trouble, folder);
    if (unsent.is_damaged)
        REFUSE("%s/" UNSENT_FILE
               " is damaged at byte %llu; what lies before that has been sent, and "
               "the file is kept",
               folder, (unsigned long long)unsent.size);
    unlinkat(recording_fd, "control", 0); /* of a collector that was killed */
    rmdir(folder);
    if (!is_whole || !request.quiet)
        say(formatted("%s has the recording as %s%s", sending.label, link_status.folder,
                      is_whole ? "" : ", but for its end, which was not kept"));
    _exit(is_whole ? 0 : STATUS_NOT_WHOLE);
}

static const char *for_a_shell(const char *word) {
    if (!word[strspn(word, PLAIN)])
        return word;
    const char *quoted = "";
    for (; *word; word++)
        quoted = *word == '\'' ? formatted("%s'\\''", quoted) : formatted("%s%c", quoted, *word);
    return formatted("'%s'", quoted);
}

static const char *from_anywhere(const char *path) {
    const char *absolute = realpath(path, NULL);
    return for_a_shell(absolute ? absolute : path);
}

bool resume_offer(const char *folder) {
    if (access(formatted("%s/" UNSENT_FILE, folder), F_OK))
        return false;
    if (request.to) /* over ssh, it is for the workstation to say */
        say(formatted("to send the rest, run: %s --resume %s --to %s%s%s",
                      from_anywhere("/proc/self/exe"), from_anywhere(folder),
                      for_a_shell(request.to), request.token_file ? " --token-file " : "",
                      request.token_file ? from_anywhere(request.token_file) : ""));
    return true;
}
