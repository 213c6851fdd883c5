// What plugin.cu and plugin_user.cu agree on. Each is a module of its own.
#pragma once

typedef unsigned (*Op)(unsigned);

struct Job {
    Op op;
    unsigned results[64];
};
