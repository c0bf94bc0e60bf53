/* The screen: the latest text, or an earlier page of it. Without one, these do nothing. */
#ifndef CONSOLE_DISPLAY_H
#define CONSOLE_DISPLAY_H

#include <barrelfish/capabilities.h>
#include <barrelfish_kpi/bootinfo.h>

/* `screen` must stay. `pages` covers its memory. */
errval_t display_start(const struct boot_screen *screen, struct capref pages);

/* Add text, and go back to the latest page. */
void display_write(const char *text, size_t length);

/* Show the page before (-1) or after (1), or stay (0). Each stops the pages turning by themselves.
 */
void display_turn(int direction);

/* Turn the pages by themselves, round and round, for a reader who has no keyboard. */
void display_review(void);

#endif
