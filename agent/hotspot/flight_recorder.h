// Drives the JDK's own recorder through jdk.jfr. For attached threads of a started JVM.
#pragma once

#include <jni.h>

#include "native/base/error.h"

// `settings` is the name of a configuration, the path of a .jfc file, or `+Event+Event`. `without`
// names events to leave out, and ends in NULL. The JDK writes `path` when the recording stops, or
// in its shutdown hook. Returns a global reference.
jobject flight_recorder_start(JNIEnv *env, const char *settings, const char *const *without,
                              const char *path, struct error *error);

// Returns once the JDK is done with the file, and deletes the reference.
bool flight_recorder_stop(JNIEnv *env, jobject recording, struct error *error);
