#include "tools/job/tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/bytes.h"

struct queue {
    pid_t *pids;
    size_t count;
};

void tree_each_thread(pid_t pid, const char *file, void (*visit)(void *context, const char *path),
                      void *context)
{
    char path[NAME_MAX + 64];

    snprintf(path, sizeof(path), "/proc/%d/task", pid);

    DIR *threads = opendir(path);

    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        snprintf(path, sizeof(path), "/proc/%d/task/%s/%s", pid, thread->d_name, file);
        if (thread->d_name[0] != '.')
            visit(context, path);
    }
    if (threads)
        closedir(threads);
}

static bool collect(void *context, pid_t pid)
{
    struct queue *queue = context;
    struct error ignored;
    pid_t *slot = pid > 0 ? ARRAY_PUSH(queue->pids, queue->count, &ignored) : NULL;

    if (slot)
        *slot = pid;
    return true;
}

static void queue_children(void *queue, const char *path)
{
    FILE *children = fopen(path, "re");
    char word[16];

    while (children && fscanf(children, "%15s", word) == 1)
        collect(queue, (pid_t)strtol(word, NULL, 10));
    if (children)
        fclose(children);
}

/* Otherwise its numbers would name other processes. */
static bool proc_is_ours(void)
{
    char own[16] = "";

    return readlink("/proc/self", own, sizeof(own) - 1) > 0 && strtol(own, NULL, 10) == getpid();
}

void tree_walk(tree_visitor *visit, void *context)
{
    struct queue queue = {0};

    if (proc_is_ours())
        tree_each_thread(getpid(), "children", queue_children, &queue);
    for (size_t i = 0; i < queue.count; i++)
        if (visit(context, queue.pids[i]))
            tree_each_thread(queue.pids[i], "children", queue_children, &queue);
    free(queue.pids);
}

/* All are listed first, as the children of one that ends move away. */
void tree_signal(int number)
{
    struct queue all = {0};

    tree_walk(collect, &all);
    for (size_t i = 0; i < all.count; i++)
        kill(all.pids[i], number);
    free(all.pids);
}

static bool kill_child(void *has_killed, pid_t pid)
{
    *(bool *)has_killed |= kill(pid, SIGKILL) == 0;
    return false;
}

/* A generation at a time: until it is reaped, a child's id cannot pass to another process. */
void tree_kill(void)
{
    for (bool has_killed = true; has_killed;) {
        has_killed = false;
        tree_walk(kill_child, &has_killed);
        if (has_killed)
            wait(NULL);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
}
