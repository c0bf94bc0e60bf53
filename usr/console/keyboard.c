/* The controller is used as the firmware left it, which is translating to scan code set 1. */
#include "keyboard.h"

#include "display.h"
#include "output.h"
#include "setup.h"
#include <barrelfish/barrelfish.h>

#define STATUS_HAS_DATA 0x01
#define STATUS_FROM_MOUSE 0x20
#define STATUS_ABSENT 0xff
#define RELEASED 0x80
#define EXTENDED 0xe0
#define CODES_PER_READ 16 /* a broken controller may never run dry */

enum { CONTROL = 0x1d, LEFT_SHIFT = 0x2a, RIGHT_SHIFT = 0x36, CAPS_LOCK = 0x3a };
enum { HOME = 0x47, UP, PAGE_UP, LEFT = 0x4b, RIGHT = 0x4d, END = 0x4f, DOWN, PAGE_DOWN };
enum { DELETE = 0x53 };

static const char plain[] =
    "\0\0331234567890-=\177\tqwertyuiop[]\r\0asdfghjkl;'`\0\\zxcvbnm,./\0*\0 ";
static const char shifted[] =
    "\0\033!@#$%^&*()_+\177\tQWERTYUIOP{}\r\0ASDFGHJKL:\"~\0|ZXCVBNM<>?\0*\0 ";
static const char *const sequences[] = {
    [HOME] = "\033[H", [UP] = "\033[A",   [LEFT] = "\033[D",    [RIGHT] = "\033[C",
    [END] = "\033[F",  [DOWN] = "\033[B", [DELETE] = "\033[3~",
};

static bool exists, is_extended, has_caps_lock;
static bool is_down[RELEASED];
static const char *pending = "";

static uint8_t read_port(enum console_slot slot, uint16_t port)
{
    uint64_t value;
    return err_is_ok(invoke_io_read(CONSOLE_CAP(slot), port, 1, &value)) ? value : STATUS_ABSENT;
}

void keyboard_start(void)
{
    exists = read_port(CONSOLE_SLOT_KEYBOARD_STATUS, KEYBOARD_STATUS_PORT) != STATUS_ABSENT;
}

bool keyboard_exists(void)
{
    return exists;
}

static const char *text_of(uint8_t key)
{
    static char character[2];
    if (key >= sizeof plain)
        return key < ARRAY_LENGTH(sequences) && sequences[key] ? sequences[key] : "";
    bool is_letter = plain[key] >= 'a' && plain[key] <= 'z';
    bool is_shifted = (is_down[LEFT_SHIFT] || is_down[RIGHT_SHIFT]) != (has_caps_lock && is_letter);
    character[0] = (is_shifted ? shifted : plain)[key];
    if (is_down[CONTROL] && is_letter)
        character[0] = (char)(plain[key] - 'a' + 1);
    return character;
}

static void take_code(uint8_t code)
{
    const uint8_t key = code & ~RELEASED;
    const bool is_pretended_shift = is_extended && (key == LEFT_SHIFT || key == RIGHT_SHIFT);
    is_extended = code == EXTENDED;
    if (is_extended || is_pretended_shift)
        return;
    has_caps_lock ^= code == CAPS_LOCK && !is_down[key];
    is_down[key] = !(code & RELEASED);
    if (is_down[key]) {
        output_lock();
        display_turn(key == PAGE_UP ? -1 : key == PAGE_DOWN);
        output_unlock();
        pending = text_of(key);
    }
}

bool keyboard_read(char *byte)
{
    for (unsigned i = 0; exists && *pending == '\0' && i < CODES_PER_READ; i++) {
        uint8_t status = read_port(CONSOLE_SLOT_KEYBOARD_STATUS, KEYBOARD_STATUS_PORT);
        if (!(status & STATUS_HAS_DATA))
            break;
        uint8_t code = read_port(CONSOLE_SLOT_KEYBOARD_DATA, KEYBOARD_DATA_PORT);
        if (!(status & STATUS_FROM_MOUSE))
            take_code(code);
    }
    if (*pending == '\0')
        return false;
    *byte = *pending++;
    return true;
}
