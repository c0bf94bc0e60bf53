/* Reading a line from a terminal, with editing, history and completion. */
#ifndef SHELL_EDITOR_H
#define SHELL_EDITOR_H

#include "words.h"

/* False at the end of the input, or after Ctrl-D on an empty line. */
bool editor_read(const char *prompt, char line[SHELL_LINE_MAX]);

/* Call `offer` with everything that `word` might become: commands and programs for the first word
 * of a command, else paths, those of folders ending in a slash. */
void complete_word(const char *word, bool is_first, void (*offer)(const char *candidate));

/* Call `offer` with the name of each program. */
void offer_programs(void (*offer)(const char *candidate));

#endif
