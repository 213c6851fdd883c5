/*
 * Tables are never freed, so a launch can search them without a lock. The list of exporters changes
 * under both this file's lock and the process's, and can be read under either.
 */
#include "shim/sharing/sharing.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "shim/process.h"
#include "shim/records.h"
#include "shim/sharing/table.h"

static struct shared_table *_Atomic tables;
static struct module *exporters;
static atomic_bool is_in_use;

/* Unlike the process's lock it is held across driver calls, whose callbacks may come back here. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* A child has none of its parent's GPU memory. */
static void enter_child(void)
{
    static const pthread_mutex_t fresh = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

    memcpy(&lock, &fresh, sizeof(lock));
    for (struct shared_table *table = tables; table; table = table->next) {
        free(table->copy);
        *table = (struct shared_table){.next = table->next};
    }
}

static struct shared_table *find_table(CUcontext context)
{
    struct shared_table *table = tables;

    while (table && table->context != context)
        table = table->next;
    return table;
}

uint64_t sharing_find_table(CUcontext context)
{
    const struct shared_table *table = find_table(context);

    return table ? table->open_address : 0;
}

static struct shared_table *claim_table(CUcontext context, struct error *error)
{
    struct shared_table *table = find_table(context);

    if (!table)
        table = find_table(NULL);
    if (!table && (table = array_new(1, sizeof(*table), error))) {
        table->next = tables;
        tables = table;
    }
    if (table)
        table->context = context;
    return table;
}

bool sharing_open_table(CUcontext context, struct error *error)
{
    if (sharing_find_table(context))
        return true;
    (void)pthread_mutex_lock(&lock);

    struct shared_table *table = claim_table(context, error);
    bool ok = table && (table->copy || shared_table_open(table, exporters, error));

    (void)pthread_mutex_unlock(&lock);
    return ok;
}

void sharing_add_module(struct module *module)
{
    size_t export_count = 0;

    for (size_t i = 0; i < module->edition_count; i++)
        export_count += module->editions[i].roster.export_count;
    if (export_count == 0)
        return;
    if (!atomic_exchange(&is_in_use, true))
        (void)pthread_atfork(NULL, NULL,
                             enter_child); /* a child can seldom use the driver anyway */
    (void)pthread_mutex_lock(&lock);
    process_lock();
    module->next_exporter = exporters;
    exporters = module;
    process_unlock();
    for (struct shared_table *table = tables; table; table = table->next)
        shared_table_add_module(table, module);
    (void)pthread_mutex_unlock(&lock);
}

/* The lock stays held for an exporter, so that no table is filled from a module that is gone. */
struct module *sharing_begin_unload(const void *handle)
{
    if (!is_in_use)
        return NULL;
    (void)pthread_mutex_lock(&lock);

    struct module *module = exporters;

    while (module && module->handle != handle)
        module = module->next_exporter;
    if (!module)
        (void)pthread_mutex_unlock(&lock);
    return module;
}

static void forget(const struct module *module)
{
    struct module **link = &exporters;

    records_check(); /* other modules' records may name its sites */
    process_lock();
    while (*link != module)
        link = &(*link)->next_exporter;
    *link = module->next_exporter;
    process_unlock();
}

void sharing_end_unload(struct module *exporter, CUresult result)
{
    if (!exporter)
        return;
    if (result == CUDA_SUCCESS) {
        forget(exporter);
        for (struct shared_table *table = tables; table; table = table->next)
            shared_table_remove_module(table, exporter);
    }
    (void)pthread_mutex_unlock(&lock);
}

void sharing_end_context(CUcontext context, uint64_t mark)
{
    if (!is_in_use)
        return;
    (void)pthread_mutex_lock(&lock);

    struct shared_table *table = find_table(context);

    if (table) {
        shared_table_close(table);
        table->context = NULL;
    }
    for (const struct module *module = exporters; module; module = module->next_exporter)
        if (module->context == context && module->serial < mark)
            forget(module);
    (void)pthread_mutex_unlock(&lock);
}

static bool has_site(const struct edition *edition, uint32_t number)
{
    const struct roster *roster = &edition->roster;

    for (size_t i = 0; roster->export_count && i < roster->site_count; i++)
        if (roster->first_site_number + roster->sites[i].id == number)
            return true;
    return false;
}

const struct edition *sharing_find_edition(const struct edition *own, uint32_t site_number)
{
    const struct edition *found = NULL;

    if (!own->roster.export_count)
        return own;
    for (const struct module *module = exporters; module; module = module->next_exporter) {
        for (size_t i = 0; i < module->edition_count; i++) {
            const struct edition *edition = &module->editions[i];

            if (edition->gpu_sm != own->gpu_sm || !has_site(edition, site_number))
                continue;
            if (found && !digest_equal(&found->digest, &edition->digest))
                return NULL;
            found = edition;
        }
    }
    return found ? found : own;
}
