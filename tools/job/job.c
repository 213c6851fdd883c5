#include "tools/job/job.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "tools/job/keeper.h"
#include "tools/job/tree.h"

/* Lets a blocked signal have its effect on this process. */
static void take(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

void job_raise(int number)
{
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    take(number);
}

/* As process 1 of a container it also gets orphans that are none of the job's. */
static bool reap(pid_t keeper, int *status)
{
    pid_t ended;

    while ((ended = waitpid(-1, status, WNOHANG)) > 0)
        if (ended == keeper)
            return true;
    return ended < 0;
}

/* Returns the keeper's wait status. */
static int pass_signals(pid_t keeper, int pipe_end, const sigset_t *all)
{
    siginfo_t received;
    int status = 0;

    while (!reap(keeper, &status)) {
        int number = sigwaitinfo(all, &received);

        if (number < 0 || number == SIGCHLD || write(pipe_end, &received, sizeof(received)) < 0)
            continue;
        /* A shell knows that a job has stopped only from the process that it started. */
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
            take(number);
    }
    return status;
}

bool job_run(const struct job *job, struct job_end *end, struct error *error)
{
    struct job_end *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigset_t all;
    sigset_t original;
    int ends[2];

    if (shared == MAP_FAILED || pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return file_error(error, "start", job->arguments[0]);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &original);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    pid_t keeper = fork();

    if (keeper < 0)
        return file_error(error, "start", job->arguments[0]);
    if (keeper == 0) {
        close(ends[1]);
        keeper_run(job, ends[0], &original, shared);
    }
    close(ends[0]);

    int status = pass_signals(keeper, ends[1], &all);

    *end = *shared;
    if (!end->is_known) {
        tree_kill();
        end->wait_status = status;
    }
    errno = end->start_failure;
    return !end->start_failure || file_error(error, "start", job->arguments[0]);
}
