#include "agent/hotspot/creation_hook.h"

#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>
#include <string.h>

#include "native/hooks/imports.h"
#include "native/hooks/loader_hook.h"

typedef jint create_function(JavaVM **, void **, void *);

static create_function *looked_up; // what dlsym found

static jint create_with_agent(JavaVM **vm, void **env, void *arguments, long unused4, long unused5,
                              create_function *previous) {
    JavaVMInitArgs extended = *(const JavaVMInitArgs *)arguments;
    AUTO_FREE JavaVMOption *options =
        calloc((size_t)MAX(extended.nOptions, 0) + 1, sizeof *options);
    AUTO_FREE char *agent = NULL;
    Dl_info self;
    if (!options || extended.nOptions < 0 || !dladdr((void *)creation_hook_add, &self) ||
        asprintf(&agent, "-agentpath:%s", self.dli_fname) < 0)
        return previous(vm, env, arguments);
    for (jint i = 0; i < extended.nOptions; i++)
        options[i] = extended.options[i];
    options[extended.nOptions++].optionString = agent;
    extended.options = options;
    return previous(vm, env, &extended);
}

static jint create_looked_up(JavaVM **vm, void **env, void *arguments) {
    return create_with_agent(vm, env, arguments, 0, 0, looked_up);
}

static void *wrap(void *found) {
    looked_up = found;
    return create_looked_up;
}

void creation_hook_add(void) {
    static struct import_hook hook = {.name = "JNI_CreateJavaVM", .hook = create_with_agent};
    imports_add(&hook);
    loader_hook_wrap(hook.name, wrap);
}
