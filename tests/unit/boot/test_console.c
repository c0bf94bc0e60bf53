/* From the options and the loader's framebuffer to the text that the screen shows. */
#include "machine.h"

#include "../../../usr/console/terminal.h"
#include <barrelfish_kpi/archive.h>
#include <barrelfish_kpi/screen.h>
#include <stdio.h>
#include <stdlib.h>

#define ARCHIVE 0x1000
#define FONT 0x2000
#define FRAMEBUFFER MIB

static struct boot_serial console_of(const char *options)
{
    memset(&record, 0, sizeof record);
    options_read(&record, options, strlen(options));
    return record.console_serial;
}

TEST(serial_options_are_read)
{
    static const struct {
        const char *text;
        uint16_t port;
        uint32_t speed;
    } good[] = {
        {"console=com1", 0x3f8, 115200},         {"x console=com4,9600 y", 0x2e8, 9600},
        {"console=0xE0a0,keep", 0xe0a0, 0},      {"console=com2 console=none", 0, 115200},
        {"launcher console=com3,50", 0x3e8, 50},
    };
    static const char *const bad[] = {
        "console=",      "console=com",     "console=com0",        "console=com5",
        "console=0x",    "console=0xfff9",  "console=com1,",       "console=com1,49",
        "console=com1x", "console=0x1,kee", "console=com1,230400", "console=com1,9600n8",
        "log=ttyS0",     "plan=",           "plan=4294967296",     "plan=99999999999999999999999",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
        struct boot_serial serial = console_of(good[i].text);
        assert_true(serial.is_named && serial.port == good[i].port && !record.has_bad_option);
        assert_int_equal(serial.speed, good[i].speed);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_true(!console_of(bad[i]).is_named && record.has_bad_option);
}

/* 'A' has ink at its top left and bottom right corners. */
static void prepare_framebuffer(uint32_t width, uint32_t height, uint8_t pixel_bytes)
{
    struct archive_header *header = (struct archive_header *)(memory + ARCHIVE);
    *header = (struct archive_header){ARCHIVE_MAGIC, ARCHIVE_VERSION, 1};
    header->entries[0] =
        (struct archive_entry){FONT - ARCHIVE, sizeof record.console.screen.font, ".font"};
    uint8_t *glyph = memory + FONT + (size_t)('A' - BOOT_FONT_FIRST) * BOOT_FONT_HEIGHT;
    glyph[0] = 0x80;
    glyph[BOOT_FONT_HEIGHT - 1] = 0x01;
    memset(&record, 0, sizeof record);
    record.archive = (struct address_range){ARCHIVE, FONT + BASE_PAGE_SIZE};
    range_set_add(&record.ram, 0, 2 * MIB);
    record.console.screen = (struct boot_screen){
        .base = FRAMEBUFFER,
        .pitch = (width + 3) * pixel_bytes,
        .width = width,
        .height = height,
        .pixel_bytes = pixel_bytes,
        .red = 0x7c00,
        .green = 0x03e0,
        .blue = 0x001f,
    };
}

TEST(framebuffers_of_any_depth_are_drawn_on)
{
    const struct boot_screen *screen = &record.console.screen;
    for (uint8_t bytes = 2; bytes <= 4; bytes++) {
        prepare_framebuffer(327, 200, bytes);
        screen_choose(&record, true);
        assert_true(screen->columns == 40 && screen->rows == 12);
        assert_int_equal(record.ram.ranges[0].end, FRAMEBUFFER);

        uint8_t *pixels = calloc(screen->height, screen->pitch);
        screen_draw(screen, pixels, 11, 39, 'A', SCREEN_ALARM);
        screen_draw(screen, pixels, 12, 0, 'A', SCREEN_ALARM);
        screen_draw(screen, pixels, 0, 40, 'A', SCREEN_ALARM);
        for (size_t y = 0; y < screen->height; y++) {
            for (size_t x = 0; x < screen->width; x++) {
                bool is_ink = (x == 312 && y == 176) || (x == 319 && y == 191);
                bool is_inside = x / 8 == 39 && y / 16 == 11;
                assert_int_equal(boot_field(pixels, y * screen->pitch + x * bytes, bytes),
                                 is_ink ? 0x7fff : is_inside * 0x7c00);
            }
        }
        free(pixels);
    }
}

TEST(unusable_screens_are_forgotten)
{
    for (unsigned fault = 0; fault < 5; fault++) {
        prepare_framebuffer(fault == 0 ? 100 : 320, 200, 4);
        record.console.screen.pitch -= fault == 1 ? 16 : 0;
        record.console.screen.base += fault == 2 ? GIB : 0;
        record.archive.end = fault == 3 ? 0 : record.archive.end;
        record.shuns_screen = fault == 4;
        screen_choose(&record, true);
        assert_true(record.console.screen.base == 0 && record.console.kernel_screen == NULL);
    }
}

static void expect_line(const struct terminal *terminal, uint64_t line, const char *text)
{
    for (unsigned column = 0; column < terminal->columns; column++)
        assert_int_equal(terminal_cell(terminal, line, column), *text ? *text++ : ' ');
}

TEST(terminals_lay_out_and_keep_text)
{
    static const char text[] = "0123456789\n0123456789ab\na\tb\tc\n"
                               "abcdef\rx\033[2C\033[Ky\033[99999999999Dz\n"
                               "\033[1;31mgr\xc3\xb6\xc3\x9f\033[0m\a!\b?\033[\nlast";
    static const char *const lines[] = {"0123456789", "0123456789", "ab",    "a       b",
                                        "c",          "zbcy",       "gr???", "last"};
    struct terminal terminal = {.columns = 10, .cells = calloc(TERMINAL_LINES, 10)};
    for (size_t i = 0; i < sizeof text - 1; i++)
        terminal_take(&terminal, text + i, 1);
    for (size_t i = 0; i <= ARRAY_LENGTH(lines); i++)
        expect_line(&terminal, i, i < ARRAY_LENGTH(lines) ? lines[i] : "");

    for (unsigned i = 0; i < 100000; i++)
        terminal_take(&terminal, &"\033[9CDK\r\b\tx\n"[next_random(11)], 1);
    char number[11];
    for (int i = 1; i <= TERMINAL_LINES; i++)
        terminal_take(&terminal, number, (size_t)snprintf(number, sizeof number, "\n%d", i));
    expect_line(&terminal, terminal_first_line(&terminal), "1");
    expect_line(&terminal, terminal_first_line(&terminal) - 1, "");
    free(terminal.cells);
}
