/* The processes below this one, as /proc shows them. */
#ifndef WARPGUARD_TOOLS_JOB_TREE_H
#define WARPGUARD_TOOLS_JOB_TREE_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns whether to go on to the process's own children. */
typedef bool tree_visitor(void *context, pid_t pid);

/*
 * Visits each descendant, after its parent. One that starts or moves meanwhile can be missed, and
 * all are if /proc is missing or belongs to another namespace.
 */
void tree_walk(tree_visitor *visit, void *context);

/* Calls `visit` with the path of a file, such as "comm", of each of a process's threads. */
void tree_each_thread(pid_t pid, const char *file, void (*visit)(void *context, const char *path),
                      void *context);

void tree_signal(int number);

/* Kills and reaps every descendant that it may. The caller is a subreaper. */
void tree_kill(void);

#endif
