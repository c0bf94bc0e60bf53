/* Builds VT-d's tables out of capabilities, and reads its faults. The CPU driver checks the tables
 * and flushes what the hardware caches.
 *
 * A unit is turned on when a function under it is first claimed. Until then whatever the firmware
 * left running, such as a keyboard on USB, goes on working. */
#include "server.h"

#include <driftfish/ram.h>

enum {
    REGISTER_CAPABILITIES = 0x08,
    REGISTER_FAULT_STATUS = 0x34,
    REGISTER_PROTECTED_MEMORY = 0x64
};

#define CAN_PROTECT_MEMORY (BIT(5) | BIT(6))
#define CAN_WALK_THREE_LEVELS BIT(9)
#define CAN_WALK_FOUR_LEVELS BIT(10)
#define FAULT_STATUS_OVERFLOW 1
#define FAULT_IS_RECORDED (1U << 31)
#define BUSES 256
#define DOMAINS_MAX 256

struct fault_record {
    uint64_t address;
    uint32_t source, flags;
};

struct table {
    struct capref cap, mapping; /* the second is its entry in its parent */
    struct table *children[];   /* a leaf has none */
};

struct unit {
    struct window registers;
    uint64_t capabilities;
    struct table *root;
    bool is_unusable;
    bool has_domain[DOMAINS_MAX];
};

struct dma_space {
    struct unit *unit;
    unsigned domain;
    enum objtype top_type;
    struct table *top;
};

static struct unit units[IOMMUS_MAX];

static bool is_in_scope(const struct function *function, const struct scope *scope)
{
    uint16_t segment = platform.iommus[scope->iommu].segment;
    const struct function *last = NULL;
    for (int i = 0, bus = scope->first_bus; i < scope->hop_count; i++) {
        last = bus < 0 ? NULL : pci_function_at(DEVICE_ADDRESS(segment, bus, 0, scope->hops[i]));
        if (last == NULL)
            return false;
        bus = pci_secondary_bus(last);
    }
    return last && (function == last || pci_is_behind(function, last));
}

static struct unit *unit_of(const struct function *function)
{
    for (unsigned i = 0; i < platform.scope_count; i++) {
        if (is_in_scope(function, &platform.scopes[i]))
            return &units[platform.scopes[i].iommu];
    }
    for (unsigned i = 0; i < platform.iommu_count; i++) {
        if (platform.iommus[i].takes_the_rest &&
            platform.iommus[i].segment == function->address >> 16)
            return &units[i];
    }
    return NULL;
}

bool vtd_covers(const struct function *function)
{
    const struct unit *unit = unit_of(function);
    return unit && !unit->is_unusable;
}

static size_t children_of(enum objtype type)
{
    if (type == ObjType_VNode_VTd_root)
        return BUSES;
    return type == ObjType_VNode_VTd_context || type == ObjType_VNode_VTd_ptable ? 0 : PTABLE_SIZE;
}

/* The recursion is at most four deep. */
static void destroy_table(struct table *table, enum objtype type)
{
    if (table == NULL)
        return;
    flounder_drop_cap(table->mapping);
    for (size_t i = 0; i < children_of(type); i++)
        destroy_table(table->children[i], type + 1);
    flounder_drop_cap(table->cap);
    free(table);
}

/* Make *table unless it exists, and enter it in `parent` unless that is NULL. */
static errval_t provide_table(struct table **table, enum objtype type, const struct table *parent,
                              uint32_t index, uint64_t attr)
{
    if (*table)
        return SYS_ERR_OK;
    struct table *made = calloc(1, sizeof *made + children_of(type) * sizeof(struct table *));
    errval_t err = made ? slot_alloc(&made->cap) : LIB_ERR_MALLOC_FAIL;
    if (err_is_ok(err))
        err = ram_create_object(made->cap, type, &(struct ram_request){.bytes = BASE_PAGE_SIZE});
    if (err_is_ok(err) && parent)
        err = slot_alloc(&made->mapping);
    if (err_is_ok(err) && parent) {
        err = invoke_iotable_map(parent->cap, made->cap, vnode_entries(index, 1), attr, 0,
                                 made->mapping);
    }
    if (err_is_fail(err))
        destroy_table(made, type);
    else
        *table = made;
    return err;
}

static volatile uint32_t *word_at(const struct unit *unit, unsigned offset)
{
    return (volatile uint32_t *)(unit->registers.bytes + offset);
}

static errval_t attach(struct unit *unit, genpaddr_t registers)
{
    unit->capabilities = *(volatile uint64_t *)word_at(unit, REGISTER_CAPABILITIES);
    if (!(unit->capabilities & (CAN_WALK_THREE_LEVELS | CAN_WALK_FOUR_LEVELS)))
        return SYS_ERR_IOMMU_UNUSABLE;
    struct capref range;
    genpaddr_t start;
    errval_t err = physical_find(registers, BASE_PAGE_SIZE, &range, &start);
    if (err_is_ok(err))
        err = provide_table(&unit->root, ObjType_VNode_VTd_root, NULL, 0, 0);
    if (err_is_ok(err))
        err = invoke_iommu_attach(range, registers, unit->root->cap);
    /* Firmware may have fenced memory off until there was translation. */
    if (err_is_ok(err) && unit->capabilities & CAN_PROTECT_MEMORY)
        *word_at(unit, REGISTER_PROTECTED_MEMORY) = 0;
    return err;
}

static errval_t start_unit(struct unit *unit)
{
    if (unit->registers.bytes || unit->is_unusable)
        return SYS_ERR_OK;
    genpaddr_t registers = platform.iommus[unit - units].registers;
    errval_t err =
        window_open(&unit->registers, registers, BASE_PAGE_SIZE, VREGION_FLAGS_READ_WRITE_NOCACHE);
    if (err_is_ok(err))
        err = attach(unit, registers);
    if (err_is_fail(err))
        window_close(&unit->registers);
    /* A lack of memory must not leave a device unconfined: that only fails this claim. */
    unit->is_unusable = err_no(err) == SYS_ERR_IOMMU_UNUSABLE || err == DEVICE_ERR_NO_REGISTERS;
    if (unit->is_unusable) {
        printf("devices: the IOMMU at %#" PRIx64 " is unusable: the drivers and queue holders of "
               "its devices are trusted\n",
               registers);
    }
    return unit->is_unusable ? SYS_ERR_OK : err;
}

/* Domain 0 is reserved where the hardware caches absent entries. */
static unsigned free_domain(const struct unit *unit)
{
    unsigned limit = MIN(DOMAINS_MAX, 16U << 2 * (unit->capabilities & 7));
    for (unsigned domain = 1; domain < limit; domain++) {
        if (!unit->has_domain[domain])
            return domain;
    }
    return 0;
}

errval_t vtd_space_create(const struct function *function, struct dma_space **ret)
{
    struct unit *unit = unit_of(function);
    errval_t err = unit ? start_unit(unit) : SYS_ERR_OK;
    *ret = NULL;
    if (err_is_fail(err) || unit == NULL || unit->is_unusable)
        return err;
    unsigned domain = free_domain(unit);
    struct dma_space *space = domain != 0 ? malloc(sizeof *space) : NULL;
    if (space == NULL)
        return domain != 0 ? LIB_ERR_MALLOC_FAIL : LIB_ERR_CLIENT_LIMIT;
    bool has_four = unit->capabilities & CAN_WALK_FOUR_LEVELS;
    *space = (struct dma_space){unit, domain,
                                has_four ? ObjType_VNode_VTd_pml4 : ObjType_VNode_VTd_pdpt, NULL};
    uint8_t bus = function->address >> 8;
    struct table **context = &unit->root->children[bus];
    err = provide_table(context, ObjType_VNode_VTd_context, unit->root, bus, 0);
    if (err_is_ok(err))
        err =
            provide_table(&space->top, space->top_type, *context, function->address & 0xff, domain);
    if (err_is_fail(err)) {
        free(space);
        return err;
    }
    unit->has_domain[domain] = true;
    *ret = space;
    return SYS_ERR_OK;
}

void vtd_space_destroy(struct dma_space *space)
{
    if (space == NULL)
        return;
    destroy_table(space->top, space->top_type);
    space->unit->has_domain[space->domain] = false;
    free(space);
    vtd_collect_faults(); /* a full record would hide the next driver's */
}

static unsigned entry_bits_of(enum objtype type)
{
    return BASE_PAGE_BITS + PTABLE_BITS * (unsigned)(ObjType_VNode_VTd_ptable - type);
}

errval_t vtd_map(struct dma_space *space, struct capref frame, const struct capability *identity,
                 genpaddr_t address, struct capref mapping)
{
    genpaddr_t base = identity->u.frame.base, end = base + identity->u.frame.bytes;
    unsigned hardware_bits = (space->unit->capabilities >> 16 & MASK(6)) + 1;
    if ((end - 1) >> MIN(hardware_bits, entry_bits_of(space->top_type) + PTABLE_BITS))
        return DEVICE_ERR_OUT_OF_REACH;
    struct table *table = space->top;
    for (enum objtype type = space->top_type; type != ObjType_VNode_VTd_ptable; type++) {
        uint32_t index = address >> entry_bits_of(type) & MASK(PTABLE_BITS);
        errval_t err = provide_table(&table->children[index], type + 1, table, index, 0);
        if (err_is_fail(err))
            return err;
        table = table->children[index];
    }
    uint32_t first = X86_64_PTABLE_BASE(address);
    uint64_t count = MIN(PTABLE_SIZE - first, (end - address) / BASE_PAGE_SIZE);
    uint64_t attr = identity->rights & CAPRIGHTS_WRITE ? PTABLE_READ_WRITE : 0;
    return invoke_iotable_map(table->cap, frame, vnode_entries(first, count), attr, address - base,
                              mapping);
}

/* Faults raise no interrupt, so a device that causes many costs nobody else anything. */
static void collect_from(const struct unit *unit, uint16_t segment)
{
    size_t offset = (unit->capabilities >> 24 & MASK(10)) * sizeof(struct fault_record);
    size_t count = (unit->capabilities >> 40 & MASK(8)) + 1;
    for (; count > 0 && offset < BASE_PAGE_SIZE; count--, offset += sizeof(struct fault_record)) {
        volatile struct fault_record *record = (volatile void *)word_at(unit, offset);
        if (!(record->flags & FAULT_IS_RECORDED))
            continue;
        struct function *function =
            pci_function_at(DEVICE_ADDRESS(segment, 0, 0, record->source & 0xffff));
        if (function) {
            function->dma_faults++;
            function->last_fault_address = ROUND_DOWN(record->address, BASE_PAGE_SIZE);
        }
        record->flags = FAULT_IS_RECORDED;
    }
    *word_at(unit, REGISTER_FAULT_STATUS) = FAULT_STATUS_OVERFLOW;
}

void vtd_collect_faults(void)
{
    for (unsigned i = 0; i < platform.iommu_count; i++) {
        if (units[i].registers.bytes)
            collect_from(&units[i], platform.iommus[i].segment);
    }
}
