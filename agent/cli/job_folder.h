// The folder that the Spark plugin fills: `driver.jfr`, `executor-ID.jfr` and `index.html`. After a
// driver's crash, a file on a Hadoop file system is still a folder `NAME.jfr.chunks`.
#pragma once

#include "agent/cli/saved.h"

// As saved_list, but in such a folder it leaves out the merged page, and takes folders of chunks.
bool job_folder_list(const struct saved *saved, const char *path, saved_paths *paths,
                     struct error *error);

// As saved_read, and a folder is read as its files, joined.
bool job_folder_read(struct saved *saved, const char *path, struct profile *profile,
                     struct error *error);

bool job_folder_names_executor(const char *path);
