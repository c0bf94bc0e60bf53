/* The boot menu, on the firmware's console, which is also its serial redirection. */
#include "loader.h"

#define POLLS_PER_SECOND 20
#define START_OPTION "start="

static const char *after(const char *text)
{
    while (*text++ != '\0')
        continue;
    return text;
}

static const char *name_of(const struct menu *menu, unsigned entry)
{
    const char *name = menu->entries;
    for (; entry > 0; entry--)
        name = after(after(name));
    return name;
}

/* What follows `prefix` in `text`, or NULL. */
static const char *skip(const char *text, const char *prefix)
{
    while (*prefix != '\0' && *text == *prefix)
        text++, prefix++;
    return *prefix == '\0' ? text : NULL;
}

/* A boot entry may carry binary data in place of text. That counts as no options. */
static bool narrow(const CHAR16 *options, size_t count, char *text, size_t room)
{
    size_t length = 0;
    while (length < count && options[length] != 0)
        length++;
    text[0] = '\0';
    for (size_t i = 0; i < length; i++) {
        if (options[i] > '~' || options[i] < '\t')
            return true;
    }
    if (length >= room)
        return false;
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(options[i] < ' ' ? ' ' : options[i]);
    text[length] = '\0';
    return true;
}

static const char *start_option(const char *options)
{
    for (const char *at = options; *at != '\0'; at++) {
        if ((at == options || at[-1] == ' ') && skip(at, START_OPTION))
            return skip(at, START_OPTION);
    }
    return NULL;
}

static unsigned entry_named(const struct menu *menu, const char *word)
{
    unsigned entry = 0;
    for (; entry < menu->count; entry++) {
        const char *rest = skip(word, name_of(menu, entry));
        if (rest && (*rest == '\0' || *rest == ' '))
            break;
    }
    return entry;
}

/* Other keys do not stop the clock: on a serial line they may be noise, with nobody there. */
static unsigned ask(EFI_SYSTEM_TABLE *system, const struct menu *menu)
{
    if (menu->seconds != 0 && system->ConOut)
        system->ConOut->OutputString(system->ConOut, (CHAR16 *)menu->text);
    for (unsigned polls = 0; system->ConIn && polls < menu->seconds * POLLS_PER_SECOND; polls++) {
        EFI_INPUT_KEY key;
        if (system->ConIn->ReadKeyStroke(system->ConIn, &key) != EFI_SUCCESS)
            system->BootServices->Stall(1000000 / POLLS_PER_SECOND);
        else if (key.UnicodeChar == '\r')
            break;
        else if ((unsigned)key.UnicodeChar - '1' < menu->count)
            return key.UnicodeChar - '1';
    }
    return menu->usual;
}

const CHAR16 *menu_choose(EFI_SYSTEM_TABLE *system, const struct menu *menu, const CHAR16 *options,
                          size_t option_bytes, char command_line[COMMAND_LINE_BYTES])
{
    char given[COMMAND_LINE_BYTES / 2]; /* `driftfish image` leaves it that much */
    command_line[0] = '\0';
    if (!narrow(options, options ? option_bytes / sizeof *options : 0, given, sizeof given))
        return u"the options are longer than 1023 characters";
    const char *wanted = start_option(given);
    unsigned entry = wanted ? entry_named(menu, wanted) : ask(system, menu);
    if (entry == menu->count)
        return u"start= names no entry of the menu";

    const char *parts[] = {after(name_of(menu, entry)), " ", given};
    size_t length = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        for (const char *at = parts[i]; *at != '\0' && length + 1 < COMMAND_LINE_BYTES; at++)
            command_line[length++] = *at;
    }
    command_line[length] = '\0';
    return NULL;
}
