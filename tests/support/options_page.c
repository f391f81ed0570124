// Prints docs/options.md from the option table.
#include <stdio.h>

#include "agent/options/option_table.h"

static const char introduction[] =
    "# Options\n\n"
    "<!-- Written by `make docs` from agent/options/option_table.c. -->\n\n"
    "    java -agentpath:libstraddle.so=start,event=cpu,interval=1ms,file=profile.html ...\n\n"
    "The grammar is async-profiler's: `name` or `name=value`, separated by commas. Names ignore "
    "case.\n\n"
    "- A name that Straddle does not know is a warning, which gives the nearest valid name. It "
    "goes to\n"
    "  the log and into the profile.\n"
    "- A bad value, or a file that cannot be written, is an error at start. The application then "
    "runs\n"
    "  unprofiled.\n"
    "- The options from `show` to `inverted` shape flame graphs, collapsed stacks and text. A "
    "JFR file\n"
    "  always holds everything.\n"
    "- The command takes each as a flag: `--name` or `--name VALUE`.\n";

static void print_row(const struct option_row *row) {
    const char *value = row->value ? row->value : "";
    printf("| `%s%s", row->name, !*value ? "" : *value == '[' ? "[=" : "=");
    for (value += *value == '['; *value; value++)
        printf("%s%c", *value == '|' ? "\\" : "", *value);
    printf("` | %s |\n", row->help);
}

int main(void) {
    fputs(introduction, stdout);
    for (const struct option_group *group = option_groups; group->name; group++) {
        printf("\n## %s\n\n| Option | Meaning |\n|---|---|\n", group->name);
        for (const struct option_row *row = group->rows; row->name; row++)
            print_row(row);
    }
    fputs("\n## Not supported\n\nThese options of async-profiler get a warning and are otherwise "
          "ignored:",
          stdout);
    for (size_t i = 0; option_names_ignored[i]; i++)
        printf("%s`%s`%c", i % 8 ? " " : "\n", option_names_ignored[i],
               option_names_ignored[i + 1] ? ',' : '.');
    putchar('\n');
    return 0;
}
