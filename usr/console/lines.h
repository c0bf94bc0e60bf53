/* Keeps writers off each other's lines. A writer is a dispatcher, named by its address.
 *
 * An unfinished line is held until its newline, its writer's end or a second of silence. If another
 * writer prints after it has come out, a newline goes in between. A line is held on the heap, or
 * when that cannot be paid for or had, in one of a few fixed buffers. One that fits nowhere comes
 * out early. No text is ever dropped. */
#ifndef CONSOLE_LINES_H
#define CONSOLE_LINES_H

#include <barrelfish/barrelfish.h>

/* Print the text at once. This alone may be called on any core. */
void lines_print(genpaddr_t writer, const char *text, size_t length);

/* Print or hold the text. `payer` is the writer's binding, to be charged for the heap, or NULL. */
void lines_write(genpaddr_t writer, void *payer, const char *text, size_t length);

/* Writers may be waiting for their turn just now, so this second is nobody's silence. */
void lines_note_delay(void);

/* Print the writer's unfinished line, or everyone's. */
void lines_flush(genpaddr_t writer);
void lines_flush_all(void);

/* Flush, before one of the writer's bindings goes or its address becomes another's. */
void lines_forget(genpaddr_t writer);

#endif
