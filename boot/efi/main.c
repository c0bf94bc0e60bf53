/* The EFI application's entry: choose, load and leave. */
#include "loader.h"

#define READING_TIME_US 10000000

/* payload.S */
struct payload {
    uint32_t image_bytes, memory_bytes, entry_offset;
    uint32_t entry_count, usual_entry, seconds, is_launched;
};
#pragma GCC visibility push(hidden)
extern const struct payload payload;
extern const char payload_kernel[], payload_entries[], payload_archive[], payload_archive_end[];
extern const CHAR16 payload_menu[];

/* handoff.S, to be run from a copy below 4 GiB. */
extern const char handoff[], handoff_end[];
#pragma GCC visibility pop
typedef void handoff_function(uint64_t entry, uint64_t information);

/* The firmware goes on to its next boot device. The launcher's machine has none. */
static EFI_STATUS refuse(EFI_SYSTEM_TABLE *system, const CHAR16 *problem)
{
    const CHAR16 *parts[] = {u"\r\ndriftfish: panic: ", problem, u"\r\n"};
    for (size_t i = 0; system->ConOut && i < sizeof parts / sizeof *parts; i++)
        system->ConOut->OutputString(system->ConOut, (CHAR16 *)parts[i]);
    if (payload.is_launched)
        system->RuntimeServices->ResetSystem(EfiResetShutdown, EFI_LOAD_ERROR, 0, NULL);
    system->BootServices->Stall(READING_TIME_US);
    return EFI_LOAD_ERROR;
}

/* Called by gnu-efi's start-up code, with the System V convention. */
EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system)
{
    EFI_BOOT_SERVICES *services = system->BootServices;
    services->SetWatchdogTimer(0, 0, 0, NULL);
    EFI_LOADED_IMAGE *loaded;
    EFI_GUID protocol = LOADED_IMAGE_PROTOCOL;
    if (services->HandleProtocol(image, &protocol, (void **)&loaded) != EFI_SUCCESS)
        return refuse(system, u"the firmware does not describe the application that it loaded");

    char command_line[COMMAND_LINE_BYTES];
    const struct menu menu = {payload_menu, payload_entries, payload.entry_count,
                              payload.usual_entry, payload.seconds};
    const CHAR16 *problem =
        menu_choose(system, &menu, loaded->LoadOptions, loaded->LoadOptionsSize, command_line);
    if (problem)
        return refuse(system, problem);

    const UINTN pages = EFI_SIZE_TO_PAGES(payload.memory_bytes) + 1;
    EFI_PHYSICAL_ADDRESS base = LAST_LOW_ADDRESS;
    if (services->AllocatePages(AllocateMaxAddress, EfiLoaderCode, pages, &base) != EFI_SUCCESS)
        return refuse(system, u"there is no room for the CPU driver below 4 GiB");
    char *kernel = (char *)base, *last_page = kernel + (pages - 1) * EFI_PAGE_SIZE;
    services->SetMem(kernel, payload.memory_bytes, 0);
    services->CopyMem(kernel, (void *)payload_kernel, payload.image_bytes);
    services->CopyMem(last_page, (void *)handoff, (uintptr_t)handoff_end - (uintptr_t)handoff);

    struct departure departure = {.command_line = command_line,
                                  .archive_base = (uintptr_t)payload_archive,
                                  .archive_end = (uintptr_t)payload_archive_end};
    EFI_STATUS status = leave_firmware(image, system, &departure);
    if (status == EFI_SUCCESS)
        ((handoff_function *)last_page)(base + payload.entry_offset, departure.information);
    if (departure.has_begun) /* there is nothing to return to, and perhaps no console */
        system->RuntimeServices->ResetSystem(EfiResetCold, status, 0, NULL);
    services->FreePages(base, pages);
    return refuse(system, u"the firmware does not give its memory map");
}
