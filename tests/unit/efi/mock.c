/* Pages come from the heap, so that the sanitizers watch their ends. */
#include "mock.h"

#include <stdlib.h>

struct mock mock;
static UINTN map_key;
static void *pages;

static void expect_all_services(void)
{
    assert_int_equal(mock.exit_calls, 0);
}

static EFI_STATUS EFIAPI allocate_pages(EFI_ALLOCATE_TYPE how, EFI_MEMORY_TYPE type, UINTN count,
                                        EFI_PHYSICAL_ADDRESS *base)
{
    assert_true(!mock.has_exited && pages == NULL && type == EfiLoaderData);
    assert_true(how == AllocateMaxAddress && *base <= UINT32_MAX);
    if (mock.has_no_memory)
        return EFI_OUT_OF_RESOURCES;
    pages = aligned_alloc(EFI_PAGE_SIZE, count * EFI_PAGE_SIZE);
    memset(pages, 0xa5, count * EFI_PAGE_SIZE);
    *base = (uintptr_t)pages;
    mock.descriptors += 2;
    mock.allocations++;
    map_key++;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI free_pages(EFI_PHYSICAL_ADDRESS base, UINTN count)
{
    assert_true(!mock.has_exited && base == (uintptr_t)pages && count != 0);
    free(pages);
    pages = NULL;
    map_key++;
    return EFI_SUCCESS;
}

static EFI_MEMORY_DESCRIPTOR descriptor(size_t index)
{
    static const EFI_MEMORY_TYPE ram[] = {EfiConventionalMemory, EfiLoaderCode, EfiLoaderData,
                                          EfiBootServicesCode, EfiBootServicesData};
    static const struct {
        UINT32 type;
        UINT64 attribute;
    } other[] = {
        {EfiReservedMemoryType, EFI_MEMORY_WB},
        {EfiACPIMemoryNVS, EFI_MEMORY_WB},
        {EfiACPIReclaimMemory, EFI_MEMORY_WB},
        {EfiRuntimeServicesData, EFI_MEMORY_WB},
        {EfiUnusableMemory, EFI_MEMORY_WB},
        {0x80000007, EFI_MEMORY_WB},
        {EfiConventionalMemory, EFI_MEMORY_UC},
        {EfiBootServicesData, EFI_MEMORY_WB | EFI_MEMORY_RUNTIME},
    };
    size_t kind = index / 2 % (sizeof other / sizeof *other);
    return (EFI_MEMORY_DESCRIPTOR){
        .Type = index % 2 ? other[kind].type : ram[index / 2 % (sizeof ram / sizeof *ram)],
        .PhysicalStart = index * PIECE_BYTES,
        .NumberOfPages = PIECE_BYTES / EFI_PAGE_SIZE,
        .Attribute = index % 2 ? other[kind].attribute : EFI_MEMORY_WB | EFI_MEMORY_UC};
}

static EFI_STATUS EFIAPI get_memory_map(UINTN *bytes, EFI_MEMORY_DESCRIPTOR *map, UINTN *key,
                                        UINTN *stride, UINT32 *version)
{
    assert_false(mock.has_exited);
    const UINTN room = *bytes;
    *bytes = mock.descriptors * mock.stride;
    if (room < *bytes)
        return EFI_BUFFER_TOO_SMALL;
    memset(map, 0x07, *bytes);
    for (size_t i = 0; i < mock.descriptors; i++) {
        EFI_MEMORY_DESCRIPTOR next = descriptor(i);
        memcpy((char *)map + i * mock.stride, &next, sizeof next);
    }
    *key = map_key;
    *stride = mock.stride;
    *version = 1;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI exit_boot_services(EFI_HANDLE image, UINTN key)
{
    (void)image;
    assert_false(mock.has_exited);
    if (mock.exit_calls++ < mock.refusals) {
        mock.descriptors += mock.growth;
        map_key++;
    }
    mock.has_exited = key == map_key;
    return mock.has_exited ? EFI_SUCCESS : EFI_INVALID_PARAMETER;
}

static EFI_STATUS EFIAPI locate_handles(EFI_LOCATE_SEARCH_TYPE how, EFI_GUID *protocol, VOID *key,
                                        UINTN *count, EFI_HANDLE **handles)
{
    (void)how, (void)protocol, (void)key;
    static EFI_HANDLE screens[] = {&mock.screens[0], &mock.screens[1]};
    expect_all_services();
    *count = mock.screen_count;
    *handles = screens;
    return mock.screen_count != 0 ? EFI_SUCCESS : EFI_NOT_FOUND;
}

static EFI_STATUS EFIAPI handle_protocol(EFI_HANDLE handle, EFI_GUID *protocol, VOID **interface)
{
    (void)protocol;
    static EFI_GRAPHICS_OUTPUT_PROTOCOL_MODE mode = {.FrameBufferBase = MOCK_FRAMEBUFFER};
    static EFI_GRAPHICS_OUTPUT_PROTOCOL output = {.Mode = &mode};
    expect_all_services();
    mode.Info = handle;
    *interface = &output;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI free_pool(VOID *buffer)
{
    (void)buffer;
    map_key++;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI stall(UINTN microseconds)
{
    mock.stalled_us += microseconds;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI read_key(SIMPLE_INPUT_INTERFACE *input, EFI_INPUT_KEY *key)
{
    (void)input;
    key->UnicodeChar = mock.keys && *mock.keys ? (CHAR16)*mock.keys++ : ' ';
    return key->UnicodeChar == ' ' ? EFI_NOT_READY : EFI_SUCCESS;
}

static EFI_STATUS EFIAPI print(SIMPLE_TEXT_OUTPUT_INTERFACE *output, CHAR16 *text)
{
    (void)output, (void)text;
    expect_all_services();
    mock.has_printed = true;
    return EFI_SUCCESS;
}

static EFI_BOOT_SERVICES services = {
    .AllocatePages = allocate_pages,
    .FreePages = free_pages,
    .GetMemoryMap = get_memory_map,
    .ExitBootServices = exit_boot_services,
    .LocateHandleBuffer = locate_handles,
    .HandleProtocol = handle_protocol,
    .FreePool = free_pool,
    .Stall = stall,
};
static SIMPLE_INPUT_INTERFACE input = {.ReadKeyStroke = read_key};
static SIMPLE_TEXT_OUTPUT_INTERFACE output = {.OutputString = print};
EFI_SYSTEM_TABLE mock_system;

int mock_reset(void **state)
{
    (void)state;
    free(pages);
    pages = NULL;
    mock = (struct mock){.stride = 48, .descriptors = 20};
    mock_system = (EFI_SYSTEM_TABLE){.BootServices = &services, .ConIn = &input, .ConOut = &output};
    return 0;
}
