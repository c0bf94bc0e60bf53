/* The EFI application on mock firmware. What it leaves goes through the CPU driver's own reader. */
#include "mock.h"

#include "firmware.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define HIGH_ARCHIVE (20UL << 30)

static struct boot_record record;

const void *boot_memory(genpaddr_t address, size_t bytes)
{
    (void)bytes;
    return (const void *)address;
}

static void depart(void)
{
    struct departure departure = {.command_line = "plan=3 trace",
                                  .archive_base = HIGH_ARCHIVE,
                                  .archive_end = HIGH_ARCHIVE + PIECE_BYTES};
    assert_int_equal(leave_firmware(NULL, &mock_system, &departure), EFI_SUCCESS);
    memset(&record, 0, sizeof record);
    multiboot_read(&record, MULTIBOOT2_LOADER_MAGIC, departure.information);
    assert_true(mock.has_exited && record.error == NULL && record.is_uefi);
    assert_true(record.console.plan == 3 && record.options == BOOT_OPTION_TRACE);
    assert_true(record.archive.base == HIGH_ARCHIVE &&
                record.archive.end == HIGH_ARCHIVE + PIECE_BYTES);
    assert_int_equal(record.ram.count, mock.descriptors / 2);
    for (size_t i = 0; i < record.ram.count; i++) {
        assert_int_equal(record.ram.ranges[i].base, 2 * i * PIECE_BYTES);
        assert_int_equal(record.ram.ranges[i].end, (2 * i + 1) * PIECE_BYTES);
    }
}

TEST(descriptors_are_stepped_by_their_reported_size)
{
    for (size_t stride = sizeof(EFI_MEMORY_DESCRIPTOR); stride <= 128; stride += 4) {
        mock_reset(NULL);
        mock.stride = stride;
        mock.descriptors = 900;
        depart();
    }
}

TEST(a_stale_key_is_retried_in_the_slack)
{
    mock.refusals = 3;
    mock.growth = 10;
    depart();
    assert_int_equal(mock.exit_calls, 4);
    assert_int_equal(mock.allocations, 1);
}

TEST(a_map_that_outgrows_the_slack_gets_a_larger_buffer)
{
    mock.refusals = 2;
    mock.growth = 400;
    depart();
    assert_int_equal(mock.allocations, 3);
}

TEST(firmware_that_never_lets_go_is_given_up)
{
    struct departure departure = {.command_line = ""};
    mock.has_no_memory = true;
    assert_int_equal(leave_firmware(NULL, &mock_system, &departure), EFI_OUT_OF_RESOURCES);
    assert_false(departure.has_begun);
    mock.has_no_memory = false;
    mock.refusals = UINT32_MAX;
    assert_int_equal(leave_firmware(NULL, &mock_system, &departure), EFI_INVALID_PARAMETER);
    assert_true(departure.has_begun);
}

TEST(the_second_acpi_version_is_preferred)
{
    static char first[20] = "version 1", second[36] = "version 2";
    EFI_CONFIGURATION_TABLE tables[] = {{ACPI_TABLE_GUID, first}, {ACPI_20_TABLE_GUID, second}};
    for (unsigned count = 1; count <= 2; count++) {
        mock_reset(NULL);
        mock_system.ConfigurationTable = tables;
        mock_system.NumberOfTableEntries = count;
        depart();
        assert_string_equal((const char *)record.acpi_rsdp, count == 1 ? first : second);
    }
}

TEST(the_screen_is_one_with_a_framebuffer)
{
    mock.screen_count = 2;
    mock.screens[0].PixelFormat = PixelBltOnly;
    mock.screens[1] = (EFI_GRAPHICS_OUTPUT_MODE_INFORMATION){
        .HorizontalResolution = 800,
        .VerticalResolution = 600,
        .PixelFormat = PixelBitMask,
        .PixelInformation = {0xf800, 0x07e0, 0x001f, 0},
        .PixelsPerScanLine = 832,
    };
    depart();
    const struct boot_screen *screen = &record.console.screen;
    assert_true(screen->base == MOCK_FRAMEBUFFER && screen->width == 800 && screen->height == 600);
    assert_true(screen->pixel_bytes == 2 && screen->pitch == 1664);
    assert_true(screen->red == 0xf800 && screen->green == 0x07e0 && screen->blue == 0x001f);
}

static const char *choose(const CHAR16 *options, size_t bytes, const char *keys)
{
    static const struct menu menu = {u"menu", "shell\0a\0self\0b\0selftest\0c", 3, 1, 10};
    static char line[COMMAND_LINE_BYTES];
    mock_reset(NULL);
    mock.keys = keys;
    return menu_choose(&mock_system, &menu, options, bytes, line) ? "refused" : line;
}
#define OPTIONS(text) text, sizeof(text)

TEST(the_menu_takes_a_key_or_its_time)
{
    assert_string_equal(choose(NULL, 0, "  x04 3"), "c ");
    assert_string_equal(choose(NULL, 0, "\r1"), "b ");
    assert_string_equal(choose(NULL, 0, ""), "b ");
    assert_true(mock.has_printed && mock.stalled_us == 10000000);
}

TEST(load_options_choose_and_add)
{
    assert_string_equal(choose(OPTIONS(u"x.efi\tstart=selftest end=off"), "1"),
                        "c x.efi start=selftest end=off");
    assert_false(mock.has_printed);
    assert_string_equal(choose(u"restart=shell!", 26, ""), "b restart=shell");
    assert_string_equal(choose(OPTIONS(u"\xac4e\x8108 start=shell"), ""), "b ");
    assert_string_equal(choose(OPTIONS(u"start=sel"), ""), "refused");
    CHAR16 endless[COMMAND_LINE_BYTES];
    for (size_t i = 0; i < COMMAND_LINE_BYTES; i++)
        endless[i] = 'x';
    assert_string_equal(choose(OPTIONS(endless), ""), "refused");
}

int main(void)
{
#define LISTED(name) cmocka_unit_test_setup(name, mock_reset)
    const struct CMUnitTest tests[] = {
        LISTED(descriptors_are_stepped_by_their_reported_size),
        LISTED(a_stale_key_is_retried_in_the_slack),
        LISTED(a_map_that_outgrows_the_slack_gets_a_larger_buffer),
        LISTED(firmware_that_never_lets_go_is_given_up),
        LISTED(the_second_acpi_version_is_preferred),
        LISTED(the_screen_is_one_with_a_framebuffer),
        LISTED(the_menu_takes_a_key_or_its_time),
        LISTED(load_options_choose_and_add),
    };
    return cmocka_run_group_tests_name("efi", tests, NULL, NULL) != 0;
}
