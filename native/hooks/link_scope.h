// What the loader would bind a lazy import to, as far as that can be told without asking it: dlsym
// would take its locks in the wrong order, and look in the wrong scope. Call under the loader lock.
#pragma once

#include <link.h>

#include "native/base/util.h"

// The one loaded function of this name, if `importer` can see it and it stays as long as `importer`
// does; or else NULL. Binding to any other needs the loader to record the dependency.
void *link_scope_sure_target(const struct dl_phdr_info *importer, const char *name);

// Whether `importer` may get another function of this name than most objects do: there are several,
// and it was loaded by or for a dlopen with RTLD_DEEPBIND.
bool link_scope_may_differ(const struct dl_phdr_info *importer, const char *name);
