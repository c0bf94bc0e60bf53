/* Text laid out in lines, of which the latest are kept. It knows the controls that the shell uses,
 * and drops other escape sequences. The cursor never leaves the last line. */
#ifndef CONSOLE_TERMINAL_H
#define CONSOLE_TERMINAL_H

#include <stddef.h>
#include <stdint.h>

#define TERMINAL_LINES 4096

/* Set `columns` and `cells`, which has room for TERMINAL_LINES lines, and zero the rest. */
struct terminal {
    unsigned columns;
    char *cells;     /* zeroed at first; 0 is a blank */
    uint64_t line;   /* the cursor's, counted from the first that there ever was */
    unsigned column; /* up to `columns`: a full line wraps only when more follows */
    enum { TERMINAL_TEXT, TERMINAL_ESCAPE, TERMINAL_SEQUENCE } state;
    unsigned parameter;
};

void terminal_take(struct terminal *terminal, const char *text, size_t length);

/* The oldest line that is kept. */
uint64_t terminal_first_line(const struct terminal *terminal);

/* What a cell shows; a space outside the lines that are kept. */
char terminal_cell(const struct terminal *terminal, uint64_t line, unsigned column);

#endif
