#include "tools/job/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/command.h"
#include "tools/job/escapes.h"
#include "tools/job/tree.h"

enum source {
    FROM_LAUNCHER,
    FROM_CHILDREN,
    FROM_TALLY,
    FROM_DRIVER,
    SOURCE_COUNT,
};

struct keeper {
    const struct job *job;
    struct job_end *end;
    pid_t program; /* 0 once it has ended */
    pid_t group;   /* the launcher's, in which the program starts */
    sigset_t passed_on;
    int64_t give_up_at; /* on the processes that the program leaves behind */
    struct escapes escapes;
};

static _Noreturn void become_program(char **arguments, const sigset_t *mask, pid_t keeper,
                                     const int gate[2], struct job_end *end)
{
    char nothing;

    /* For when the launcher and the keeper are killed together. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(gate[1]);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (read(gate[0], &nothing, 1) == 0 && getppid() == keeper)
        execvp(arguments[0], arguments);
    end->start_failure = errno;
    _exit(STATUS_NOT_STARTED);
}

/*
 * What kills the launcher by its name or its group must spare the keeper. A parent in the same
 * session lets a group be stopped, which is right only if a shell is there to continue it.
 */
static void stand_aside(pid_t group)
{
    prctl(PR_SET_NAME, "wg-keeper");
    if (group == getsid(0))
        setsid();
    else
        setpgid(0, 0);
}

/* A terminal signals a whole group, and so has reached a program that is still in ours. */
static bool has_arrived(const struct keeper *keeper, const siginfo_t *received)
{
    int number = received->si_signo;

    if (received->si_code != SI_KERNEL)
        return received->si_code <= SI_USER && received->si_pid == keeper->program;
    return getpgid(keeper->program) == keeper->group &&
           (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGTTIN ||
            number == SIGTTOU || number == SIGWINCH);
}

static void pass_on(struct keeper *keeper, const siginfo_t *received)
{
    int number = received->si_signo;

    if (!keeper->program) {
        if (received->si_code != SI_KERNEL)
            tree_signal(number);
        if (number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP)
            keeper->give_up_at = 0;
    } else if (!has_arrived(keeper, received)) {
        sigaddset(&keeper->passed_on, number);
        if (received->si_code == SI_QUEUE)
            sigqueue(keeper->program, number, received->si_value);
        else
            kill(keeper->program, number);
    }
}

static void note_end(struct keeper *keeper, int status)
{
    int64_t patience = keeper->job->config->background_wait_seconds * NANOSECONDS_PER_SECOND;

    keeper->program = 0;
    keeper->end->wait_status = status;
    /* The launcher will end by the same signal, or is already dying of it. */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        tree_kill();
    /* A shell that is told to end leaves its command running. The signal was for the whole job. */
    if (WIFSIGNALED(status) && sigismember(&keeper->passed_on, WTERMSIG(status)))
        tree_signal(WTERMSIG(status));
    else if (WIFSIGNALED(status))
        patience = 0;
    keeper->give_up_at = escapes_now() + patience;
}

/* Returns whether any process is left. */
static bool reap(struct keeper *keeper)
{
    pid_t ended;
    int status;

    while ((ended = waitpid(-1, &status, WNOHANG)) > 0)
        if (ended == keeper->program)
            note_end(keeper, status);
    return ended == 0;
}

/* False if the launcher has died. */
static bool hear_launcher(struct keeper *keeper, int pipe_end)
{
    siginfo_t received;
    ssize_t size;

    while ((size = read(pipe_end, &received, sizeof(received))) == sizeof(received))
        pass_on(keeper, &received);
    return size != 0;
}

/* Likewise. */
static bool wait_once(struct keeper *keeper, struct pollfd sources[SOURCE_COUNT])
{
    int64_t due = keeper->escapes.next_look < keeper->give_up_at ? keeper->escapes.next_look
                                                                 : keeper->give_up_at;
    int64_t delay = due - escapes_now();
    struct timespec timeout = {0};
    struct signalfd_siginfo ignored;

    if (delay > 0)
        timeout = (struct timespec){delay / NANOSECONDS_PER_SECOND, delay % NANOSECONDS_PER_SECOND};
    ppoll(sources, SOURCE_COUNT, &timeout, NULL);
    escapes_check(&keeper->escapes);
    if (sources[FROM_TALLY].revents)
        tally_serve(&keeper->job->host);
    while (read(sources[FROM_CHILDREN].fd, &ignored, sizeof(ignored)) > 0)
        continue;
    return hear_launcher(keeper, sources[FROM_LAUNCHER].fd);
}

static void keep(struct keeper *keeper, struct pollfd sources[SOURCE_COUNT])
{
    while (reap(keeper)) {
        if (escapes_now() >= keeper->give_up_at) {
            keeper->end->has_leftovers = true;
            return;
        }
        if (!wait_once(keeper, sources)) {
            if (keeper->program)
                kill(keeper->program, SIGKILL);
            tree_kill();
            shim_copy_remove(&keeper->job->copy);
            return;
        }
    }
}

void keeper_run(const struct job *job, int signals, const sigset_t *mask, struct job_end *end)
{
    struct keeper keeper = {.job = job, .end = end, .group = getpgrp(), .give_up_at = INT64_MAX};
    pid_t self = getpid();
    sigset_t children;
    int gate[2]; /* holds the program back until the keeper is ready */

    sigemptyset(&keeper.passed_on);
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    escapes_start(&keeper.escapes, job->config, job->host.tally);

    struct pollfd sources[SOURCE_COUNT] = {
        [FROM_LAUNCHER] = {signals, POLLIN, 0},
        [FROM_CHILDREN] = {signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0},
        [FROM_TALLY] = {job->host.socket, POLLIN, 0},
        [FROM_DRIVER] = {keeper.escapes.notices, POLLIN, 0},
    };

    keeper.program = sources[FROM_CHILDREN].fd < 0 || pipe2(gate, O_CLOEXEC) != 0 ? -1 : fork();
    if (keeper.program == 0)
        become_program(job->arguments, mask, self, gate, end);
    if (keeper.program < 0) {
        end->start_failure = errno;
    } else {
        stand_aside(keeper.group);
        escapes_ask_for_prompt_wakeups();
        close(gate[1]);
        keep(&keeper, sources);
    }
    end->is_known = true;
    _exit(0);
}
