// Gives a JVM that this process creates the option that loads us as its agent. JAVA_TOOL_OPTIONS
// would do that too, but makes the JVM print a line.
#pragma once

// Call once, before the first imports_patch.
void creation_hook_add(void);
