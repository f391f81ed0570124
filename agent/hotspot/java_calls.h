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

// Each calls a method that returns an object, nothing, or a boolean that is dropped. While an
// exception is pending they do nothing and return NULL, so that a chain of calls needs one check.
jobject java_call(JNIEnv *env, jobject object, const char *name, const char *signature, ...);
// The name `<init>` makes an object.
jobject java_call_static(JNIEnv *env, const char *class_name, const char *name,
                         const char *signature, ...);

// As in Java source: `byte[]`, `java.util.Map$Entry`. It is cut to fit, and empty on failure.
void java_class_name(jvmtiEnv *jvmti, jclass class, char *name, size_t size);

// vm_structs_find in the process's JVM, for what the walker's layout does not need.
bool java_vm_struct(const char *name, intptr_t *value);

// The kernel's id of a platform thread that runs; else 0.
pid_t java_thread_id(JNIEnv *env, jthread thread);

// The class that called System.load or loadLibrary on this thread, or NULL.
jclass java_library_loader(JNIEnv *env);
