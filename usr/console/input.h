/* What is typed, or piped in, and the programs that wait for it. */
#ifndef CONSOLE_INPUT_H
#define CONSOLE_INPUT_H

#include <if/sys_console_defs.h>

/* Without a terminal nothing is echoed or edited. */
void input_start(bool is_terminal);
bool input_is_terminal(void);

/* Take over the running call of `read`, or of `await_interrupt`, and answer it when there is
 * something. Readers are served in turn. LIB_ERR_CLIENT_LIMIT, LIB_ERR_MALLOC_FAIL */
errval_t input_defer_read(struct sys_console_binding *client, bool raw, size_t most);
errval_t input_defer_interrupt(struct sys_console_binding *client);

/* A client has gone. */
void input_forget(struct sys_console_binding *client);

/* Print what was typed. The console's main file defines it. */
void console_echo(const char *text, size_t length);

#endif
