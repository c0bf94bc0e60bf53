/* Splitting a command line. Quotes and backslashes work as in a Unix shell; $? is the last status.
 */
#ifndef SHELL_WORDS_H
#define SHELL_WORDS_H

#include <barrelfish/barrelfish.h>

#define SHELL_LINE_MAX 4096

struct command {
    int argc;
    char *argv[MAX_CMDLINE_ARGS + 1];
    char *input, *output; /* after < and after > or >>, or NULL */
    bool appends, in_background;
    char text[3 * SHELL_LINE_MAX]; /* what those point into */
};

/* Take the next command from *line, up to a ; or &, and advance. Returns NULL, or what is wrong. */
const char *words_split(const char **line, int last_status, struct command *command);

#endif
