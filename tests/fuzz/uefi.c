/* The input describes a UEFI firmware: its load options, screen and memory map, and how often it
 * changes that map at the last moment. The EFI application leaves it, boot code reads what the
 * application wrote, and the record must say what the firmware did. */
#include "efi/loader.h"
#include "firmware_memory.h"

#define FRAMEBUFFER 0xc0000000
#define ARCHIVE_BASE (5UL << 30)
#define ARCHIVE_END (ARCHIVE_BASE + 100)
#define REFUSALS_MAX 5
#define GROWTH_BYTES 6000 /* of the map at a refusal, until there is room for it */

enum { HAS_RSDP = 1, HAS_XSDP = 2 };

static struct firmware {
    size_t stride, count, wanted_bytes;
    unsigned refusals;
    UINTN key;
    void *allocation;
    bool is_leaving, has_left;
    EFI_MEMORY_DESCRIPTOR descriptors[MAP_ENTRIES_MAX];
    struct map_entry meaning[MAP_ENTRIES_MAX];
    EFI_GRAPHICS_OUTPUT_MODE_INFORMATION screen;
} firmware;

static EFI_STATUS EFIAPI get_map(UINTN *bytes, EFI_MEMORY_DESCRIPTOR *map, UINTN *key,
                                 UINTN *stride, UINT32 *version)
{
    REQUIRE(!firmware.has_left);
    size_t room = *bytes, used = firmware.count * firmware.stride;
    *bytes = used + firmware.wanted_bytes;
    if (room < *bytes || map == NULL)
        return EFI_BUFFER_TOO_SMALL;
    memset(map, 0xff, room);
    for (size_t i = 0; i < firmware.count; i++)
        memcpy((char *)map + i * firmware.stride, &firmware.descriptors[i], sizeof *map);
    *bytes = used;
    *key = firmware.key;
    *stride = firmware.stride;
    *version = EFI_MEMORY_DESCRIPTOR_VERSION;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI allocate_pages(EFI_ALLOCATE_TYPE how, EFI_MEMORY_TYPE type, UINTN pages,
                                        EFI_PHYSICAL_ADDRESS *base)
{
    (void)type;
    REQUIRE(how == AllocateMaxAddress && *base <= UINT32_MAX);
    REQUIRE(!firmware.has_left && firmware.allocation == NULL);
    firmware.allocation = aligned_alloc(EFI_PAGE_SIZE, pages * EFI_PAGE_SIZE);
    firmware.key++;
    *base = (uintptr_t)firmware.allocation;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI free_pages(EFI_PHYSICAL_ADDRESS base, UINTN pages)
{
    (void)pages;
    REQUIRE(!firmware.has_left && base == (uintptr_t)firmware.allocation);
    free(firmware.allocation);
    firmware.allocation = NULL;
    firmware.key++;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI exit_services(EFI_HANDLE image, UINTN key)
{
    (void)image;
    REQUIRE(!firmware.has_left && key == firmware.key);
    firmware.is_leaving = true;
    firmware.has_left = firmware.refusals-- == 0;
    firmware.wanted_bytes += GROWTH_BYTES;
    firmware.key++;
    return firmware.has_left ? EFI_SUCCESS : EFI_INVALID_PARAMETER;
}

static EFI_STATUS EFIAPI locate_handles(EFI_LOCATE_SEARCH_TYPE how, EFI_GUID *protocol, void *key,
                                        UINTN *count, EFI_HANDLE **handles)
{
    (void)how, (void)protocol, (void)key;
    REQUIRE(!firmware.is_leaving);
    *count = 1;
    *handles = calloc(1, sizeof **handles);
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI free_pool(void *memory)
{
    free(memory);
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI handle_protocol(EFI_HANDLE handle, EFI_GUID *protocol, void **interface)
{
    static EFI_GRAPHICS_OUTPUT_PROTOCOL_MODE mode = {.Info = &firmware.screen,
                                                     .FrameBufferBase = FRAMEBUFFER};
    static EFI_GRAPHICS_OUTPUT_PROTOCOL output = {.Mode = &mode};
    (void)handle, (void)protocol;
    REQUIRE(!firmware.is_leaving);
    *interface = &output;
    return EFI_SUCCESS;
}

static void take_screen(struct input *input)
{
    EFI_GRAPHICS_OUTPUT_MODE_INFORMATION *screen = &firmware.screen;
    screen->PixelFormat = take(input, 1) % PixelFormatMax;
    screen->HorizontalResolution = take(input, 4);
    screen->VerticalResolution = take(input, 4);
    screen->PixelsPerScanLine = take(input, 4);
    screen->PixelInformation.RedMask = take(input, 4);
    screen->PixelInformation.GreenMask = take(input, 4);
    screen->PixelInformation.BlueMask = take(input, 4);
    screen->PixelInformation.ReservedMask = take(input, 4);
}

static void take_descriptors(struct input *input)
{
    const uint64_t free_afterwards = BIT(EfiLoaderCode) | BIT(EfiLoaderData) |
                                     BIT(EfiBootServicesCode) | BIT(EfiBootServicesData) |
                                     BIT(EfiConventionalMemory);
    for (; firmware.count < MAP_ENTRIES_MAX && input->size != 0; firmware.count++) {
        EFI_MEMORY_DESCRIPTOR *descriptor = &firmware.descriptors[firmware.count];
        descriptor->PhysicalStart = take(input, 8);
        uint64_t pages = descriptor->NumberOfPages = take(input, 8);
        descriptor->Type = take(input, 1) % 32;
        uint64_t attributes = take(input, 1);
        bool is_runtime = attributes & 0x80;
        descriptor->Attribute = attributes | (is_runtime ? EFI_MEMORY_RUNTIME : 0);
        bool is_ram =
            free_afterwards >> descriptor->Type & 1 && attributes & EFI_MEMORY_WB && !is_runtime;
        firmware.meaning[firmware.count] = (struct map_entry){
            descriptor->PhysicalStart, pages >> 52 ? UINT64_MAX : pages * EFI_PAGE_SIZE,
            is_ram ? MULTIBOOT_RAM : MULTIBOOT_RESERVED, 0};
    }
}

/* The options follow their size. An odd size has them repeated tenfold, to pass their limit. */
static bool choose(EFI_SYSTEM_TABLE *system, struct input *input, char *command_line)
{
    static const struct menu menu = {u"", "first\0plan=1\0second\0plan=2", 2, 0, 0};
    size_t given = take(input, 1), bytes = given % 2 ? given * 10 : given;
    size_t period = given < 2 ? bytes : given & ~1UL;
    uint8_t *options = bytes != 0 ? calloc(1, bytes) : NULL;
    for (size_t i = 0; i < bytes; i++)
        options[i] = i < period ? take(input, 1) : options[i - period];
    const CHAR16 *problem = menu_choose(system, &menu, (CHAR16 *)options, bytes, command_line);
    free(options);
    REQUIRE(problem || strncmp(command_line, "plan=", strlen("plan=")) == 0);
    for (const char *at = command_line; *at != '\0'; at++)
        REQUIRE(*at >= ' ' && *at <= '~');
    return problem == NULL;
}

static void check_screen(const struct boot_screen *screen)
{
    const EFI_GRAPHICS_OUTPUT_MODE_INFORMATION *truth = &firmware.screen;
    if (screen->base == 0) {
        REQUIRE(truth->PixelFormat >= PixelBitMask);
        return;
    }
    REQUIRE(screen->base == FRAMEBUFFER && truth->PixelFormat != PixelBltOnly);
    REQUIRE(screen->width == truth->HorizontalResolution);
    REQUIRE(screen->height == truth->VerticalResolution);
    REQUIRE(screen->pitch == truth->PixelsPerScanLine * screen->pixel_bytes);
    if (truth->PixelFormat != PixelBitMask) {
        REQUIRE(screen->red == (truth->PixelFormat == 0 ? 0xff : 0xff0000));
        return;
    }
    REQUIRE((truth->PixelInformation.RedMask & ~screen->red) == 0);
    REQUIRE((truth->PixelInformation.BlueMask & ~screen->blue) == 0);
    REACHED("a screen with masks");
}

static void check_record(const void *information, unsigned tables)
{
    struct boot_record *record = firmware_load(information, boot_field(information, 0, 4));
    multiboot_read(record, MULTIBOOT2_LOADER_MAGIC, INPUT_ADDRESS);
    REQUIRE(record->is_uefi && (record->error == NULL) == (record->ram.count != 0));
    REQUIRE(record->archive.base == ARCHIVE_BASE && record->archive.end == ARCHIVE_END);
    REQUIRE((record->acpi_rsdp != 0) == (tables != 0));
    if (tables != 0)
        REQUIRE(*(const char *)boot_memory(record->acpi_rsdp, 1) == (tables & HAS_XSDP ? 2 : 1));
    firmware_check_pages(&record->ram, firmware.meaning, firmware.count);
    check_screen(&record->console.screen);
    if (record->console.plan == 2 && record->options != 0)
        REACHED("a chosen entry with options");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char rsdp[20] = {1}, xsdp[36] = {2};
    static EFI_CONFIGURATION_TABLE tables[] = {{ACPI_TABLE_GUID, rsdp}, {ACPI_20_TABLE_GUID, xsdp}};
    static EFI_BOOT_SERVICES services = {.GetMemoryMap = get_map,
                                         .AllocatePages = allocate_pages,
                                         .FreePages = free_pages,
                                         .FreePool = free_pool,
                                         .ExitBootServices = exit_services,
                                         .LocateHandleBuffer = locate_handles,
                                         .HandleProtocol = handle_protocol};
    struct input input = {data, size};
    memset(&firmware, 0, sizeof firmware);
    firmware.stride = sizeof(EFI_MEMORY_DESCRIPTOR) + 8 * take(&input, 1);
    firmware.refusals = take(&input, 1) % (REFUSALS_MAX + 1);
    unsigned present = take(&input, 1) & (HAS_RSDP | HAS_XSDP);
    EFI_SYSTEM_TABLE system = {.BootServices = &services,
                               .ConfigurationTable = &tables[present == HAS_XSDP],
                               .NumberOfTableEntries = __builtin_popcount(present)};
    char command_line[COMMAND_LINE_BYTES];
    if (!choose(&system, &input, command_line))
        return 0;
    take_screen(&input);
    take_descriptors(&input);

    struct departure departure = {command_line, ARCHIVE_BASE, ARCHIVE_END, 0, false};
    REQUIRE(leave_firmware(NULL, &system, &departure) == EFI_SUCCESS && firmware.has_left);
    check_record((const void *)departure.information, present);
    free(firmware.allocation);
    return 0;
}
