/* What init puts in the console's cap_argcn. A slot is empty if there is no such device. */
#ifndef CONSOLE_SETUP_H
#define CONSOLE_SETUP_H

enum console_slot {
    CONSOLE_SLOT_UART, /* its eight ports */
    CONSOLE_SLOT_UART_IRQ,
    CONSOLE_SLOT_KEYBOARD_IRQ,
    CONSOLE_SLOT_SETUP = 8, /* a frame with a struct boot_console */
    CONSOLE_SLOT_SCREEN,    /* the pages of its memory */
    CONSOLE_SLOT_KEYBOARD_DATA,
    CONSOLE_SLOT_KEYBOARD_STATUS,
};

#define KEYBOARD_DATA_PORT 0x60
#define KEYBOARD_STATUS_PORT 0x64

#define CONSOLE_CAP(slot) ((struct capref){build_cnoderef(cap_argcn, CNODE_TYPE_OTHER), slot})

#endif
