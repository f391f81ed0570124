// A library that is loaded, called and unloaded again.
#include "../native/work.h"

FRAME int plugin_step(int value) {
    return value + 1;
}

int plugin_run(int steps) {
    int value = 0;
    for (int i = 0; i < steps; i++)
        value = plugin_step(value);
    return value;
}
