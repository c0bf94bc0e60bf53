/* Reads MCFG, MADT and DMAR. Portable, so that it is tested on the host. */
#include "tables.h"

#include <string.h>

enum { MCFG_FIRST_ENTRY = 44, MCFG_ENTRY_BYTES = 16 };
enum { MADT_FIRST_ENTRY = 44, MADT_IO_APIC = 1, MADT_OVERRIDE = 2, MADT_ACTIVE_LOW = 3 };
enum { DMAR_FIRST_ENTRY = 48, DMAR_UNIT = 0, DMAR_FIRST_SCOPE = 16, DMAR_INCLUDES_ALL = 1 };
enum { SCOPE_ENDPOINT = 1, SCOPE_BRIDGE = 2, SCOPE_FIRST_HOP = 6 };

static uint64_t number_at(const uint8_t *bytes, size_t offset, size_t width)
{
    uint64_t number = 0;
    memcpy(&number, bytes + offset, width);
    return number;
}

/* The length of the entry at `at`, whose type and length have `width` bytes each; 0 if it does not
 * lie whole before `end`. */
static size_t entry_bytes(const uint8_t *table, size_t at, size_t end, size_t width)
{
    if (at > end || end - at < 2 * width)
        return 0;
    size_t bytes = number_at(table, at + width, width);
    return bytes >= 2 * width && bytes <= end - at ? bytes : 0;
}

static void read_mcfg(struct platform *platform, const uint8_t *table, size_t bytes)
{
    for (size_t at = MCFG_FIRST_ENTRY; at + MCFG_ENTRY_BYTES <= bytes; at += MCFG_ENTRY_BYTES) {
        struct bus_range range = {number_at(table, at, 8), (uint16_t)number_at(table, at + 8, 2),
                                  table[at + 10], table[at + 11]};
        if (range.first_bus <= range.last_bus && platform->bus_range_count < BUS_RANGES_MAX)
            platform->bus_ranges[platform->bus_range_count++] = range;
    }
}

static void read_madt(struct platform *platform, const uint8_t *table, size_t bytes)
{
    for (size_t size, at = MADT_FIRST_ENTRY; (size = entry_bytes(table, at, bytes, 1));
         at += size) {
        const uint8_t *entry = table + at;
        if (entry[0] == MADT_IO_APIC && size >= 12 && platform->io_apic_count < IO_APICS_MAX) {
            platform->io_apics[platform->io_apic_count++] = (struct io_apic){
                (uint32_t)number_at(entry, 4, 4), (uint32_t)number_at(entry, 8, 4)};
        } else if (entry[0] == MADT_OVERRIDE && size >= 10 && entry[3] < ISA_LINES) {
            platform->isa[entry[3]] = (struct isa_override){true, (entry[8] & 3) == MADT_ACTIVE_LOW,
                                                            (uint32_t)number_at(entry, 4, 4)};
        }
    }
}

static void read_scopes(struct platform *platform, const uint8_t *unit, size_t bytes)
{
    for (size_t size, at = DMAR_FIRST_SCOPE; (size = entry_bytes(unit, at, bytes, 1)); at += size) {
        const uint8_t *entry = unit + at;
        size_t hops = size > SCOPE_FIRST_HOP ? (size - SCOPE_FIRST_HOP) / 2 : 0;
        if ((entry[0] != SCOPE_ENDPOINT && entry[0] != SCOPE_BRIDGE) || hops == 0 ||
            hops > SCOPE_HOPS_MAX || platform->scope_count == SCOPES_MAX)
            continue;
        struct scope *scope = &platform->scopes[platform->scope_count++];
        *scope = (struct scope){(uint8_t)platform->iommu_count, entry[5], (uint8_t)hops, {0}};
        for (size_t i = 0; i < hops; i++) {
            const uint8_t *hop = entry + SCOPE_FIRST_HOP + 2 * i;
            scope->hops[i] = (uint8_t)(hop[0] << 3 | (hop[1] & 7));
        }
    }
}

static void read_dmar(struct platform *platform, const uint8_t *table, size_t bytes)
{
    for (size_t size, at = DMAR_FIRST_ENTRY; (size = entry_bytes(table, at, bytes, 2));
         at += size) {
        const uint8_t *entry = table + at;
        if (number_at(entry, 0, 2) != DMAR_UNIT || size < DMAR_FIRST_SCOPE ||
            platform->iommu_count == IOMMUS_MAX)
            continue;
        read_scopes(platform, entry, size);
        platform->iommus[platform->iommu_count++] = (struct iommu_place){
            number_at(entry, 8, 8), (uint16_t)number_at(entry, 6, 2), entry[4] & DMAR_INCLUDES_ALL};
    }
}

typedef void reader_fn(struct platform *platform, const uint8_t *table, size_t bytes);

static reader_fn *reader_of(const uint8_t *header)
{
    if (memcmp(header, "MCFG", 4) == 0)
        return read_mcfg;
    if (memcmp(header, "APIC", 4) == 0)
        return read_madt;
    return memcmp(header, "DMAR", 4) == 0 ? read_dmar : NULL;
}

bool tables_want(const uint8_t header[ACPI_HEADER_BYTES])
{
    return reader_of(header) != NULL;
}

void tables_read(struct platform *platform, const uint8_t *table, size_t bytes)
{
    if (bytes >= ACPI_HEADER_BYTES && tables_want(table))
        reader_of(table)(platform, table, bytes);
}
