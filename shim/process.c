#include "shim/process.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/bounds/changes.h"
#include "shim/bounds/station.h"
#include "shim/records.h"
#include "shim/report.h"
#include "shim/unload.h"

_Static_assert(MODE_STRICT == 0, "a config that failed to load must read as strict");

struct process process;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t owner;

bool process_is_own(void)
{
    return getpid() == owner;
}

void process_lock(void)
{
    (void)pthread_mutex_lock(&lock);
}

void process_unlock(void)
{
    (void)pthread_mutex_unlock(&lock);
}

bool process_start_thread(void *(*run)(void *unused))
{
    pthread_t thread;
    sigset_t all;
    sigset_t previous;

    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &previous);

    bool ok = pthread_create(&thread, NULL, run, NULL) == 0;

    (void)pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (ok) {
        (void)pthread_setname_np(thread, "warpguard");
        (void)pthread_detach(thread);
    }
    return ok;
}

static void enter_child(void)
{
    owner = getpid();
    records_forget_parent();
    stations_forget_parent();
    changes_forget_parent();
    report_forget_parent();
    unload_forget_parent();
    process_unlock();
}

static void find_own_folder(void)
{
    Dl_info self;

    if (dladdr(&process, &self) && realpath(self.dli_fname, process.folder))
        *strrchr(process.folder, '/') = '\0';
    else
        process.folder[0] = '\0';
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && strcmp(value, "1") == 0;
}

void process_start(void)
{
    owner = getpid();
    find_own_folder();
    process.force_ptx = is_set("CUDA_FORCE_PTX_JIT") || is_set("CUDA_FORCE_JIT");
    if (pthread_atfork(process_lock, process_unlock, enter_child) != 0)
        process.is_ready = error_no_memory(&process.failure);
    else
        process.is_ready = config_load(NULL, &process.config, &process.failure);
    if (!process.is_ready)
        process.config = (struct config){0};
}
