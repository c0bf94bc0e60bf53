/* A PS/2 keyboard, or a USB one that the firmware passes off as such, with the US layout. */
#ifndef CONSOLE_KEYBOARD_H
#define CONSOLE_KEYBOARD_H

#include <stdbool.h>

/* Look for its controller. */
void keyboard_start(void);
bool keyboard_exists(void);

/* Take a byte of what a terminal would send for the keys; false if there is none. Page Up and Page
 * Down send nothing, and turn the screen's pages. */
bool keyboard_read(char *byte);

#endif
