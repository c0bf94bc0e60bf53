/* The domain loader. One walk over the address space serves twice: dry, to measure, then to build.
 *
 * All that the domain can write, apart from its dispatcher frame, is one data frame: the stack, the
 * start-up record with its strings, then the writable segments. */
#include "elf.h"

#include <barrelfish_kpi/dispatcher.h>
#include <barrelfish_kpi/invoke_stubs.h>
#include <barrelfish_kpi/loader.h>
#include <barrelfish_kpi/paging.h>
#include <bitmacros.h>

#define TABLE_LEVELS 4
#define STACK_REGION_END (DISPATCHER_ADDRESS - BASE_PAGE_SIZE)
#define PAGECN_SLOT_DATA (PAGECN_SLOT_VROOT + 1)

struct strings {
    size_t count, bytes;
};

struct layout {
    struct elf_program program;
    struct strings arguments, environment;
    size_t mapping_count;
    gensize_t record_bytes, data_bytes, total_bytes;
};

struct builder {
    const struct loader_job *job;
    struct layout *layout;
    bool dry;
    errval_t err; /* the first; after it the walk does nothing */
    struct capref ram;
    gensize_t ram_used, data_used;
    char *data;
    struct start_mapping *mappings;
    size_t mapping_count;
    uint32_t page_slots;
    /* Addresses ascend, so only the latest table of each level is ever needed. */
    struct capref tables[TABLE_LEVELS];
    genvaddr_t table_ends[TABLE_LEVELS];
};

#define DO(builder, call)                                    \
    do {                                                     \
        if (!(builder)->dry && (builder)->err == SYS_ERR_OK) \
            (builder)->err = (call);                         \
    } while (0)

struct capref loader_root_slot(const struct loader_job *job, cslot_t root_index)
{
    return (struct capref){{job->root.cnode.cnode | job->root.slot, 0, CNODE_TYPE_ROOT},
                           root_index};
}

struct capref loader_slot(const struct loader_job *job, cslot_t root_index, cslot_t slot)
{
    return (struct capref){
        {job->root.cnode.cnode | job->root.slot, root_index << L2_CNODE_BITS, CNODE_TYPE_OTHER},
        slot};
}

static void create(struct builder *builder, struct capref dest, enum objtype type, gensize_t bytes)
{
    DO(builder, invoke_cap_retype(builder->ram, dest, builder->ram_used, type, bytes, 1));
    builder->ram_used += ROUND_UP(bytes, BASE_PAGE_SIZE);
}

static void create_cnode(struct builder *builder, cslot_t root_index)
{
    create(builder, loader_root_slot(builder->job, root_index), ObjType_L2CNode, OBJSIZE_L2CNODE);
}

static struct capref next_page_slot(struct builder *builder)
{
    uint32_t number = builder->page_slots++;
    cslot_t root_index = ROOTCN_SLOT_PAGECN + number / L2_CNODE_SLOTS;
    if (number % L2_CNODE_SLOTS == 0)
        create_cnode(builder, root_index);
    return loader_slot(builder->job, root_index, number % L2_CNODE_SLOTS);
}

static unsigned entry_bits_at(unsigned level)
{
    return BASE_PAGE_BITS + PTABLE_BITS * (TABLE_LEVELS - 1 - level);
}

/* Map into the latest table of a level, and record it for the domain's library. */
static void install(struct builder *builder, unsigned level, enum objtype type,
                    const struct loader_area *area)
{
    unsigned bits = entry_bits_at(level);
    struct capref mapping = next_page_slot(builder);
    DO(builder, invoke_vnode_map(
                    builder->tables[level], area->frame,
                    vnode_entries(area->address >> bits & MASK(PTABLE_BITS), area->bytes >> bits),
                    area->attr, area->offset, mapping));
    if (builder->mappings) {
        bool holds_source = area->frame.cnode.croot == mapping.cnode.croot;
        builder->mappings[builder->mapping_count] = (struct start_mapping){
            .address = area->address,
            .bytes = area->bytes,
            .offset = area->offset,
            .attr = area->attr,
            .type = type,
            .source = holds_source ? area->frame.cnode.cnode | area->frame.slot : 0,
            .mapping = mapping.cnode.cnode | mapping.slot,
        };
    }
    builder->mapping_count++;
}

static void ensure_tables(struct builder *builder, genvaddr_t address)
{
    for (unsigned level = 1; level < TABLE_LEVELS; level++) {
        if (address < builder->table_ends[level])
            continue;
        enum objtype type = ObjType_VNode_x86_64_pml4 + level;
        gensize_t span = BIT(entry_bits_at(level - 1));
        struct loader_area table = {next_page_slot(builder), 0, span, ROUND_DOWN(address, span),
                                    PTABLE_ACCESS_DEFAULT};
        create(builder, table.frame, type, BASE_PAGE_SIZE);
        install(builder, level - 1, type, &table);
        builder->tables[level] = table.frame;
        builder->table_ends[level] = table.address + span;
    }
}

static void map_area(struct builder *builder, struct loader_area area)
{
    for (genvaddr_t end = area.address + area.bytes; area.address < end;) {
        ensure_tables(builder, area.address);
        genvaddr_t table_end = builder->table_ends[TABLE_LEVELS - 1];
        area.bytes = (end < table_end ? end : table_end) - area.address;
        install(builder, TABLE_LEVELS - 1, ObjType_Frame, &area);
        area.address += area.bytes;
        area.offset += area.bytes;
    }
}

static void map_data(struct builder *builder, genvaddr_t address, gensize_t bytes, uint64_t attr)
{
    struct capref data = loader_slot(builder->job, ROOTCN_SLOT_PAGECN, PAGECN_SLOT_DATA);
    map_area(builder, (struct loader_area){data, builder->data_used, bytes, address, attr});
    builder->data_used += bytes;
}

static void map_segment(struct builder *builder, const struct elf_segment *segment)
{
    const struct loader_job *job = builder->job;
    gensize_t skew = segment->address & BASE_PAGE_MASK;
    gensize_t bytes = ROUND_UP(skew + segment->memory_bytes, BASE_PAGE_SIZE);
    uint64_t attr = PTABLE_USER_SUPERVISOR | (segment->writable ? PTABLE_READ_WRITE : 0) |
                    (segment->executable ? 0 : PTABLE_EXECUTE_DISABLE);
    if (!segment->writable && segment->file_bytes == segment->memory_bytes &&
        (segment->offset & BASE_PAGE_MASK) == skew) {
        map_area(builder,
                 (struct loader_area){job->image_frame, job->image_offset + segment->offset - skew,
                                      bytes, segment->address - skew, attr});
        return;
    }
    if (builder->data) {
        __builtin_memcpy(builder->data + builder->data_used + skew,
                         (const char *)job->image + segment->offset, segment->file_bytes);
    }
    map_data(builder, segment->address - skew, bytes, attr);
}

static genvaddr_t record_address(const struct layout *layout)
{
    return STACK_REGION_END - layout->record_bytes;
}

static void create_cspace(struct builder *builder)
{
    const struct loader_job *job = builder->job;
    create(builder, job->root, ObjType_L1CNode, OBJSIZE_L2CNODE);
    create_cnode(builder, ROOTCN_SLOT_TASKCN);
    create_cnode(builder, ROOTCN_SLOT_BASECN);
    builder->tables[0] = next_page_slot(builder);
    create(builder, builder->tables[0], ObjType_VNode_x86_64_pml4, BASE_PAGE_SIZE);
    if (job->ram_bytes != 0)
        create(builder, loader_slot(job, ROOTCN_SLOT_BASECN, 0), ObjType_RAM, job->ram_bytes);
}

static void create_dispatcher(struct builder *builder)
{
    const struct loader_job *job = builder->job;
    struct capref frame = loader_slot(job, ROOTCN_SLOT_TASKCN, TASKCN_SLOT_DISPFRAME);
    create(builder, frame, ObjType_Frame, DISPATCHER_FRAME_SIZE);
    map_area(builder, (struct loader_area){frame, 0, DISPATCHER_FRAME_SIZE, DISPATCHER_ADDRESS,
                                           PTABLE_ACCESS_DEFAULT});
    create(builder, job->dispatcher, ObjType_Dispatcher, OBJSIZE_DISPATCHER);
    DO(builder, invoke_dispatcher_configure(job->dispatcher, job->root, builder->tables[0], frame,
                                            job->supervisor));
    DO(builder, invoke_cap_copy(job->dispatcher,
                                loader_slot(job, ROOTCN_SLOT_TASKCN, TASKCN_SLOT_DISPATCHER),
                                CAPRIGHTS_ALLRIGHTS & ~CAPRIGHTS_REVOKE));
    DO(builder,
       invoke_cap_retype(job->dispatcher, loader_slot(job, ROOTCN_SLOT_TASKCN, TASKCN_SLOT_SELFEP),
                         0, ObjType_EndPointLMP, 0, 1));
}

static void walk(struct builder *builder)
{
    const struct loader_job *job = builder->job;
    const struct layout *layout = builder->layout;
    create_cspace(builder);

    struct capref data = next_page_slot(builder);
    void *mapped = NULL;
    create(builder, data, ObjType_Frame, layout->data_bytes);
    DO(builder, job->map(job->context, data, layout->data_bytes, &mapped));
    if (mapped && builder->err == SYS_ERR_OK) {
        builder->data = mapped;
        builder->mappings =
            (void *)(builder->data + job->stack_bytes + sizeof(struct domain_start));
    }

    map_data(builder, record_address(layout) - job->stack_bytes,
             job->stack_bytes + layout->record_bytes, PTABLE_ACCESS_DEFAULT);
    create_dispatcher(builder);
    for (unsigned i = 0; i < layout->program.segment_count; i++)
        map_segment(builder, &layout->program.segments[i]);
    for (size_t i = 0; i < job->area_count; i++)
        map_area(builder, job->areas[i]);
}

static struct strings measure_strings(char *const *list)
{
    struct strings strings = {0, sizeof(char *)};
    for (; list && list[strings.count]; strings.count++)
        strings.bytes += sizeof(char *) + __builtin_strlen(list[strings.count]) + 1;
    strings.bytes = ROUND_UP(strings.bytes, sizeof(char *));
    return strings;
}

static errval_t lay_out(const struct loader_job *job, struct layout *layout)
{
    errval_t err = kpi_elf_read(job->image, job->image_bytes, &layout->program);
    if (err != SYS_ERR_OK)
        return err;
    if (job->stack_bytes == 0 || job->stack_bytes > LOADER_STACK_MAX)
        return SYS_ERR_INVALID_ARGUMENT;
    layout->arguments = measure_strings(job->argv);
    layout->environment = measure_strings(job->envp);
    size_t string_bytes = layout->arguments.bytes + layout->environment.bytes;
    if (string_bytes > LOADER_STRINGS_MAX)
        return SPAWN_ERR_ARGS_TOO_LONG;

    /* The stack and the record share one leaf table, so the record's size changes no count. */
    layout->record_bytes = layout->data_bytes = 0;
    struct builder dry = {.job = job, .layout = layout, .dry = true};
    walk(&dry);
    layout->mapping_count = dry.mapping_count;
    layout->record_bytes = ROUND_UP(sizeof(struct domain_start) + string_bytes +
                                        dry.mapping_count * sizeof(struct start_mapping),
                                    BASE_PAGE_SIZE);
    layout->data_bytes = dry.data_used + layout->record_bytes;
    layout->total_bytes = dry.ram_used + layout->data_bytes;
    return SYS_ERR_OK;
}

errval_t loader_measure(const struct loader_job *job, gensize_t *bytes)
{
    struct layout layout;
    errval_t err = lay_out(job, &layout);
    if (err == SYS_ERR_OK)
        *bytes = layout.total_bytes;
    return err;
}

/* Write a list and then its strings at `to`, which the domain sees at `address`. */
static char **write_strings(char *to, genvaddr_t address, char *const *list, size_t count)
{
    size_t offset = (count + 1) * sizeof(char *);
    for (size_t i = 0; i < count; i++) {
        size_t bytes = __builtin_strlen(list[i]) + 1;
        ((genvaddr_t *)to)[i] = address + offset;
        __builtin_memcpy(to + offset, list[i], bytes);
        offset += bytes;
    }
    return (char **)address;
}

static void write_record(const struct builder *builder)
{
    const struct loader_job *job = builder->job;
    const struct layout *layout = builder->layout;
    char *to = builder->data + job->stack_bytes;
    genvaddr_t address = record_address(layout);
    size_t arguments =
        sizeof(struct domain_start) + layout->mapping_count * sizeof *builder->mappings;
    size_t environment = arguments + layout->arguments.bytes;

    struct domain_start *record = (void *)to;
    *record = (struct domain_start){
        .argc = (int)layout->arguments.count,
        .argv =
            write_strings(to + arguments, address + arguments, job->argv, layout->arguments.count),
        .envp = write_strings(to + environment, address + environment, job->envp,
                              layout->environment.count),
        .domain_id = job->domain_id,
        .core_id = job->core_id,
        .core_count = job->core_count,
        .tsc_per_ms = job->tsc_per_ms,
        .stack_base = address - job->stack_bytes,
        .stack_top = address,
        .first_free_root_slot =
            ROOTCN_SLOT_PAGECN + DIVIDE_ROUND_UP(builder->page_slots, L2_CNODE_SLOTS),
        .root_slots = L2_CNODE_SLOTS,
        .ram_bytes = job->ram_bytes,
        .mapping_count = layout->mapping_count,
        .mappings = (struct start_mapping *)(address + sizeof *record),
    };
    for (size_t i = 0; i < DISP_NAME_LEN && job->name[i]; i++)
        record->name[i] = job->name[i];
}

errval_t loader_build(const struct loader_job *job, struct capref ram, struct loader_start *start)
{
    struct layout layout;
    errval_t err = lay_out(job, &layout);
    if (err != SYS_ERR_OK)
        return err;
    struct builder builder = {.job = job, .layout = &layout, .ram = ram};
    walk(&builder);
    if (builder.err != SYS_ERR_OK || builder.data == NULL)
        return builder.err != SYS_ERR_OK ? builder.err : SYS_ERR_INVALID_ARGUMENT;
    write_record(&builder);
    *start = (struct loader_start){layout.program.entry, record_address(&layout),
                                   record_address(&layout)};
    return SYS_ERR_OK;
}
