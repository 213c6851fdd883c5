#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/handoff.h"
#include "cache/store.h"
#include "common/file.h"
#include "tools/output.h"
#include "tools/shim_folder.h"

enum {
    SIGNAL_STATUS_BASE = 128,
};

/* Passes on the signals that other processes send. The terminal's reach the program by themselves.
 */
static int wait_for(pid_t child, const sigset_t *signals)
{
    int status;
    siginfo_t received;

    for (;;) {
        pid_t ended = waitpid(child, &status, WNOHANG);

        if (ended == child)
            return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status);
        if (ended < 0)
            return STATUS_NOT_STARTED;
        if (sigwaitinfo(signals, &received) > 0 && received.si_signo != SIGCHLD &&
            received.si_pid != child &&
            (received.si_code != SI_KERNEL || received.si_signo == SIGHUP))
            kill(child, received.si_signo);
    }
}

/* Only in the child. Tells the parent through `pipe_end` if the program cannot be started. */
static _Noreturn void become_program(char **arguments, const sigset_t *mask, pid_t parent,
                                     int pipe_end)
{
    /* Whoever kills the launcher means the job, and SIGKILL cannot be passed on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (getppid() == parent)
        execvp(arguments[0], arguments);

    int cause = errno;

    _exit(write(pipe_end, &cause, sizeof(cause)) < 0 ? STATUS_FILE : STATUS_NOT_STARTED);
}

static bool run_program(char **arguments, int *status, struct error *error)
{
    static const int handled[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t original;
    pid_t parent = getpid();
    int ends[2];

    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_LENGTH(handled); i++)
        sigaddset(&signals, handled[i]);
    if (sigprocmask(SIG_BLOCK, &signals, &original) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return file_error(error, "start", arguments[0]);

    pid_t child = fork();
    int cause = errno;

    if (child == 0)
        become_program(arguments, &original, parent, ends[1]);
    close(ends[1]);

    bool started = child > 0 && TEMP_FAILURE_RETRY(read(ends[0], &cause, sizeof(cause))) == 0;

    close(ends[0]);
    if (child > 0)
        *status = wait_for(child, &signals);
    errno = cause;
    return started || file_error(error, "start", arguments[0]);
}

static void print_summary(const struct config *config, const uint64_t *counts)
{
    bool diagnostic = config->mode == MODE_DIAGNOSTIC;
    char refusals[48] = "";
    char findings[48] = "";
    char guarded[128] = "";

    if (!diagnostic || counts[TALLY_REFUSALS])
        snprintf(refusals, sizeof(refusals), "%lld %s, ",
                 COUNTED(counts[TALLY_REFUSALS], "refusal"));
    if (diagnostic || counts[TALLY_FINDINGS])
        snprintf(findings, sizeof(findings), "%lld %s, ",
                 COUNTED(counts[TALLY_FINDINGS], "finding"));
    if (config->guard || counts[TALLY_ALLOCATIONS])
        snprintf(guarded, sizeof(guarded), ", %lld %s guarded (%llu sharing a page, %llu unfenced)",
                 COUNTED(counts[TALLY_ALLOCATIONS], "allocation"),
                 (unsigned long long)counts[TALLY_SHARING],
                 (unsigned long long)counts[TALLY_UNFENCED]);
    complain("%s mode: %lld %s admitted (%llu patched), %lld %s, %s%s%lld %s%s",
             mode_names[config->mode], COUNTED(counts[TALLY_MODULES], "module"),
             (unsigned long long)counts[TALLY_PATCHED_MODULES], (long long)counts[TALLY_LAUNCHES],
             counts[TALLY_LAUNCHES] == 1 ? "launch" : "launches", refusals, findings,
             COUNTED(counts[TALLY_TRAPPED] + counts[TALLY_CONTINUED], "violation"), guarded);
}

static int conclude(const struct invocation *call, const struct tally *tally, int status)
{
    uint64_t counts[TALLY_COUNTER_COUNT];

    for (enum tally_counter counter = 0; counter < TALLY_COUNTER_COUNT; counter++)
        counts[counter] = tally_read(tally, counter);

    bool stopped = counts[TALLY_REFUSALS] || counts[TALLY_TRAPPED];

    if (counts[TALLY_PROCESSES] == 0 && !stopped)
        complain("%s never called the CUDA driver through the shim, so nothing was protected",
                 call->operands[0]);
    else if (stopped || counts[TALLY_FINDINGS] || counts[TALLY_CONTINUED] ||
             !option_given(call, OPTION_QUIET))
        print_summary(&call->config, counts);
    return status == STATUS_OK && stopped ? STATUS_VERDICT : status;
}

static int run(const struct invocation *call)
{
    char tally_path[PATH_MAX];
    struct error error;
    int status = STATUS_NOT_STARTED;

    if (!shim_inject(NULL, &error) || !config_export(&call->config, &call->config_options, &error))
        return fail(&error);
    store_recover(&call->config);

    const struct tally *tally = tally_create(tally_path, &error);

    if (!tally)
        return fail(&error);

    bool started = run_program(call->operands, &status, &error);

    unlink(tally_path);
    if (started)
        return conclude(call, tally, status);
    fail(&error);
    return STATUS_NOT_STARTED;
}

const struct command run_command = {
    .name = "run",
    .summary = "run a program under protection",
    .operands = "-- PROGRAM [ARGUMENT...]",
    .description =
        "Runs a program, and its children, with WarpGuard between it and the CUDA driver.\n"
        "Strict mode loads only modules that are in the cache. Auto mode adds a missing one\n"
        "on the spot. Diagnostic mode records what the others would stop, and goes on.\n"
        "With --on-gap record, a module with an unprotected site loads, and the rest trap.\n"
        "With --guard, an error in the use of GPU memory is a violation too.\n"
        "The exit status is the program's, or 128 plus the signal that ended it, but 0\n"
        "becomes 1 after a refusal or a trapped violation.\n",
    .examples = "  $ warpguard run -- ./app input.dat\n"
                "  $ warpguard run --mode auto -- python train.py\n"
                "  $ warpguard run --mode auto --guard -- ./app\n"
                "  $ warpguard run --mode diagnostic --log run.jsonl -- python train.py\n",
    .options =
        ALLOW(MODE) | ALLOW(ON_GAP) | ALLOW(PROFILE) | ALLOW(LOG) | ALLOW(GUARD) | ALLOW(QUIET),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .operands_end_options = true,
    .run = run,
};
