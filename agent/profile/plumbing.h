// Takes out of a stack the frames by which the JVM gets from one piece of the program to the next.
#pragma once

#include "agent/profile/profile.h"

// `frames` are frame ids, root first. Returns how many are left. Only frames on the way to a Java
// method go, so time spent in the plumbing itself stays visible.
size_t plumbing_hide(const struct profile *profile, uint32_t *frames, size_t count);

// Leaves the Java frames and the markers, unless there is no Java frame.
size_t plumbing_keep_java(const struct profile *profile, uint32_t *frames, size_t count);
