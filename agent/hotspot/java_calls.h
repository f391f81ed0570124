// Small steps of JNI and JVMTI that the Java API and the Java events share. For attached threads.
#pragma once

#include <jvmti.h>

#include "native/base/buffer.h"

// Strings cross as real UTF-8, which JNI's own functions do not speak. On failure each of these
// leaves an exception pending, and returns false or NULL.
bool java_string_read(JNIEnv *env, jstring string, struct buffer *out);
jstring java_string_new(JNIEnv *env, const char *text, size_t size);
jbyteArray java_bytes_new(JNIEnv *env, const char *data, size_t size);

// `class_name` has slashes.
void java_throw(JNIEnv *env, const char *class_name, const char *message);

// Clears the pending exception, and appends its description. Returns false if there is none.
bool java_catch(JNIEnv *env, struct buffer *description);

// The kernel's id of a platform thread that runs; else 0.
pid_t java_thread_id(JNIEnv *env, jthread thread);

// The class that called System.load or loadLibrary on this thread, or NULL.
jclass java_library_loader(JNIEnv *env);
