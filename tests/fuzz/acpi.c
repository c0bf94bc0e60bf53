/* The input is low memory with ACPI tables in it. Its first two bytes are the loader's RSDP. */
#include "firmware_memory.h"

#define BOOT_APIC_ID 2

static void check_cores(const struct boot_record *record)
{
    REQUIRE(record->core_count >= 1 && record->core_count <= MAX_CPUS);
    REQUIRE(record->cores[0].apic_id == BOOT_APIC_ID);
    for (unsigned i = 0; i < record->core_count; i++) {
        REQUIRE(record->cores[i].node < record->node_count);
        for (unsigned earlier = 0; earlier < i; earlier++)
            REQUIRE(record->cores[earlier].apic_id != record->cores[i].apic_id);
    }
}

static void check_nodes(const struct boot_record *record)
{
    REQUIRE(record->node_count >= 1 && record->node_count <= BOOT_NODES_MAX);
    REQUIRE(record->node_range_count <= BOOT_NODE_RANGES_MAX);
    for (unsigned i = 0; i < record->node_range_count; i++)
        REQUIRE(record->node_ranges[i].node < record->node_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct boot_record *record = firmware_load(data, size);
    record->acpi_rsdp = take(&(struct input){data, size}, 2);
    range_set_add(&record->ram, 0, 3UL << 30);
    range_set_add(&record->ram, 4UL << 30, 9UL << 30);
    acpi_read(record, BOOT_APIC_ID);
    acpi_read_platform(record);
    firmware_check_serial(record->console_serial);
    if (record->console_serial.port != 0 && record->console.power_off[0].value != 0)
        REACHED("a serial port and a way to turn off");
    if (record->error)
        return 0;
    check_cores(record);
    check_nodes(record);
    if (record->core_count > 1 && record->node_count > 1)
        REACHED("several cores and nodes");
    firmware_check_homes(record);
    return 0;
}
