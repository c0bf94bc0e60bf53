/* The console gets its own devices and no others. */
#include "console.h"

#include "../console/setup.h"
#include "devices.h"
#include <barrelfish/barrelfish.h>
#include <barrelfish/deferred.h>
#include <barrelfish_kpi/bootinfo.h>
#include <driftfish/system/console.h>

#define UART_PORTS 8
#define KEYBOARD_LINE 1
#define RETRY_US 1000000

static const struct boot_info *const boot = (const struct boot_info *)SYSTEM_AREA_ADDRESS;

static errval_t give_ports(struct capref dest, uint16_t first, unsigned count)
{
    return cap_retype(dest, (struct capref){cnode_task, TASKCN_SLOT_IO}, first * SYNTHETIC_UNIT,
                      ObjType_IO, count * SYNTHETIC_UNIT, 1);
}

static errval_t give_setup(struct capref dest)
{
    size_t bytes;
    void *setup;
    errval_t err = frame_create(dest, sizeof boot->console, &bytes);
    if (err_is_ok(err))
        err = vspace_map_one_frame(&setup, bytes, dest, NULL, NULL);
    if (err_is_fail(err))
        return err;
    memcpy(setup, &boot->console, sizeof boot->console);
    return vspace_unmap(setup);
}

/* The console reports a device that it cannot use, if it has no other. */
static void give_screen(struct cnoderef slots, coreid_t core)
{
    const struct boot_screen *screen = &boot->console.screen;
    genpaddr_t base = ROUND_DOWN(screen->base, BASE_PAGE_SIZE);
    genpaddr_t end =
        ROUND_UP(screen->base + (gensize_t)screen->pitch * screen->height, BASE_PAGE_SIZE);
    struct capref range = {cnode_task, TASKCN_SLOT_DEVICES};
    for (const struct home_range *home_range = boot->home_ranges;
         home_range < boot->home_ranges + boot->home_range_count;
         range.slot += home_range++->is_device) {
        if (home_range->is_device && home_range->base <= base &&
            end <= home_range->base + home_range->bytes) {
            cap_retype((struct capref){slots, CONSOLE_SLOT_SCREEN}, range, base - home_range->base,
                       ObjType_DevFrame, end - base, 1);
        }
    }
    give_ports((struct capref){slots, CONSOLE_SLOT_KEYBOARD_DATA}, KEYBOARD_DATA_PORT, 1);
    give_ports((struct capref){slots, CONSOLE_SLOT_KEYBOARD_STATUS}, KEYBOARD_STATUS_PORT, 1);
    devices_give_line((struct capref){slots, CONSOLE_SLOT_KEYBOARD_IRQ}, KEYBOARD_LINE, core);
}

/* The customary serial ports have customary interrupt lines. At any other, the console polls. */
static void give_uart_line(struct capref dest, uint16_t port, coreid_t core)
{
    if (port == 0x3f8 || port == 0x3e8)
        devices_give_line(dest, 4, core);
    else if (port == 0x2f8 || port == 0x2e8)
        devices_give_line(dest, 3, core);
}

errval_t console_equip(coreid_t core, struct cnoderef slots, const char **argument)
{
    errval_t err = give_setup((struct capref){slots, CONSOLE_SLOT_SETUP});
    if (err_is_ok(err) && boot->console.port != 0)
        err = give_ports((struct capref){slots, CONSOLE_SLOT_UART}, boot->console.port, UART_PORTS);
    if (err_is_fail(err))
        return err;
    give_uart_line((struct capref){slots, CONSOLE_SLOT_UART_IRQ}, boot->console.port, core);
    if (boot->console.screen.base != 0)
        give_screen(slots, core);
    *argument = boot->options & BOOT_OPTION_PIPED ? "pipe" : NULL;
    return SYS_ERR_OK;
}

void console_repeat_errors(void)
{
    if (boot->console.screen.base != 0 && !boot->console.is_launched)
        printf("%s", boot->console.errors);
}

void console_stay(uint8_t status)
{
    const struct boot_console *console = &boot->console;
    driftfish_console_drain();
    printf("%sThe run has ended with status %u. P powers off%s.\n", console->errors, status,
           console->port != 0 ? "; Enter repeats the serial log" : "");
    driftfish_console_review(false);
    for (char key = '\0'; key != 'p' && key != 'P';) {
        char keys[64];
        size_t count = sizeof keys;
        if (err_is_fail(driftfish_console_read(keys, &count, true)) || count == 0) {
            barrelfish_usleep(RETRY_US);
            continue;
        }
        /* Several bytes at once are a function key's, or noise, unless they end a line. */
        key = (char)(count == 1 || keys[0] == '\r' ? keys[0] : '\0');
        if (key == '\r' || key == '\n')
            driftfish_console_review(true);
    }
}
