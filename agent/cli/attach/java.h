// What can be told of a target's JVM from outside: from the counters that HotSpot shares in
// hsperfdata, or else from its arguments.
#pragma once

#include "agent/cli/attach/target.h"

struct java {
    char main[256];   // the main class or jar, or else the program's name
    char version[32]; // empty if unknown
    int major;        // 0 if unknown
    bool has_counters;
    bool has_started;     // by its counters
    bool refuses_attach;  // -XX:+DisableAttachMechanism
    bool refuses_agents;  // -XX:-EnableDynamicAgentLoading
    bool ignores_signals; // -Xrs
};

// Where we may not look into the process, this goes by its name.
bool java_is_in(const struct target *target);
void java_inspect(struct java *java, const struct target *target);

struct java_process {
    pid_t pid;
    pid_t own_pid;
    pid_t parent;
    char user[64];
    bool is_contained; // in another mount or PID namespace
    bool has_agent;
    struct java java;
};

typedef VEC(struct java_process) java_processes;

// Appends every JVM that we can see.
void java_list(java_processes *list);
// Appends a table with a line for each.
void java_describe(struct buffer *out, const java_processes *list);

// `word` is a pid, the name of a main class or jar, or `jps` for the only JVM. `problem` receives
// the error, which may be a whole table.
bool java_find(const char *word, pid_t *pid, struct buffer *problem);
