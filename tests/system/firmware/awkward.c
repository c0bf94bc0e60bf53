/* An EFI application that makes OVMF as awkward as a server's firmware may be, and then starts the
 * application that is built into it, above 4 GiB. With an empty one, the next boot device follows.
 */
#include <efi.h>
#include <stdint.h>

#define MIB (1UL << 20)
#define GIB (1UL << 30)
#define HOLES 700
#define HOLE_PITCH (64UL << 10)
#define HIGH_TABLES (4 * GIB + 64 * MIB)
#define HIGH_SCREEN (4 * GIB + 128 * MIB)
#define TABLE_ROOM (64UL << 10)
#define TABLES_MAX 32
#define PIECES_MAX 1024
#define HEADER_BYTES 36

__asm__(".data; .hidden next, next_end; next: .incbin \"next.efi\"; next_end: .text");
extern const char next[] __attribute__((visibility("hidden")));
extern const char next_end[] __attribute__((visibility("hidden")));

static EFI_SYSTEM_TABLE *system;

static void say(const CHAR16 *text)
{
    system->ConOut->OutputString(system->ConOut, (CHAR16 *)text);
}

static int take(EFI_PHYSICAL_ADDRESS base, UINTN bytes, EFI_MEMORY_TYPE type)
{
    return system->BootServices->AllocatePages(AllocateAddress, type, bytes / EFI_PAGE_SIZE,
                                               &base) == EFI_SUCCESS;
}

static void set_checksum(uint8_t *bytes, unsigned length, unsigned field)
{
    uint8_t sum = bytes[field] = 0;
    for (unsigned i = 0; i < length; i++)
        sum += bytes[i];
    bytes[field] = -sum;
}

static uint8_t *move_table(const uint8_t *table, unsigned place)
{
    uint8_t *copy = (uint8_t *)(HIGH_TABLES + place * TABLE_ROOM + 1);
    system->BootServices->CopyMem(copy, (void *)table, *(const uint32_t *)(table + 4));
    return copy;
}

/* The new root pointer has no RSDT, so nothing below 4 GiB leads to the tables. */
static void move_tables(void)
{
    EFI_GUID guid = ACPI_20_TABLE_GUID;
    EFI_CONFIGURATION_TABLE *entry = system->ConfigurationTable;
    while (entry->VendorGuid.Data1 != guid.Data1)
        entry++;
    if (!take(HIGH_TABLES, TABLES_MAX * TABLE_ROOM, EfiACPIReclaimMemory))
        return;
    uint8_t *pointer = entry->VendorTable;
    uint8_t *root = move_table(*(uint8_t **)(pointer + 24), 0);
    const uint32_t length = *(uint32_t *)(root + 4);
    uint8_t **tables = (uint8_t **)(root + HEADER_BYTES);
    for (unsigned i = 0; i < (length - HEADER_BYTES) / sizeof *tables; i++)
        tables[i] = move_table(tables[i], i + 1);
    set_checksum(root, length, 9);
    *(uint32_t *)(pointer + 16) = 0;
    *(uint8_t **)(pointer + 24) = root;
    set_checksum(pointer, 20, 8);
    set_checksum(pointer, 36, 32);
    say(u"awkward: the tables are high\r\n");
}

/* The pixels land in RAM, where the test reads them. */
static void move_screen(void)
{
    EFI_GUID protocol = EFI_GRAPHICS_OUTPUT_PROTOCOL_GUID;
    EFI_GRAPHICS_OUTPUT_PROTOCOL *output;
    if (system->BootServices->LocateProtocol(&protocol, NULL, (void **)&output) == EFI_SUCCESS &&
        take(HIGH_SCREEN, 8 * MIB, EfiReservedMemoryType))
        output->Mode->FrameBufferBase = HIGH_SCREEN;
}

static void make_holes(void)
{
    unsigned taken = 0;
    for (unsigned i = 0; i < HOLES; i++)
        taken += take(32 * MIB + i * HOLE_PITCH, EFI_PAGE_SIZE, EfiReservedMemoryType);
    if (taken == HOLES && take(MIB, 2 * MIB, EfiReservedMemoryType))
        say(u"awkward: memory has holes, one at 1 MiB\r\n");
}

static EFI_STATUS start_high(EFI_HANDLE own)
{
    static EFI_PHYSICAL_ADDRESS pieces[PIECES_MAX];
    EFI_BOOT_SERVICES *services = system->BootServices;
    const UINTN pages = 4 * MIB / EFI_PAGE_SIZE;
    unsigned count = 0;
    do
        pieces[count] = 4 * GIB - 1;
    while (services->AllocatePages(AllocateMaxAddress, EfiLoaderData, pages, &pieces[count]) ==
               EFI_SUCCESS &&
           ++count < PIECES_MAX);
    EFI_HANDLE handle;
    EFI_STATUS status = services->LoadImage(0, own, NULL, (void *)next, next_end - next, &handle);
    while (count > 0)
        services->FreePages(pieces[--count], pages);

    EFI_GUID protocol = LOADED_IMAGE_PROTOCOL;
    EFI_LOADED_IMAGE *loaded;
    if (status != EFI_SUCCESS ||
        services->HandleProtocol(handle, &protocol, (void **)&loaded) != EFI_SUCCESS)
        return status;
    if ((uintptr_t)loaded->ImageBase >= 4 * GIB)
        say(u"awkward: the application is high\r\n");
    static const CHAR16 options[] = u"next.efi start=program";
    loaded->LoadOptions = (void *)options;
    loaded->LoadOptionsSize = sizeof options;
    return services->StartImage(handle, NULL, NULL);
}

EFI_STATUS efi_main(EFI_HANDLE own, EFI_SYSTEM_TABLE *table)
{
    system = table;
    make_holes();
    move_tables();
    move_screen();
    return next_end - next > 0 ? start_high(own) : EFI_ABORTED;
}
