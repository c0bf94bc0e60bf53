/* The further memory objects, mmap(), status bits, and tables built by hand. */
#include "../probe.h"

#include <barrelfish/spawn_client.h>
#include <driftfish/memobj.h>
#include <driftfish/page_status.h>
#include <driftfish/vspace.h>
#include <errno.h>
#include <sys/mman.h>

#define RW VREGION_FLAGS_READ_WRITE
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static volatile char *map_whole(struct vregion *region, struct memobj *memobj)
{
    CHECK_OK(vregion_map(region, get_current_vspace(), memobj, 0, memobj->size, RW));
    return (char *)vregion_get_base_addr(region);
}

static bool is_mapped(const volatile void *address)
{
    return err_is_ok(get_current_pmap()->f.lookup(get_current_pmap(), (lvaddr_t)address, NULL));
}

static void lazy_one_frame(void)
{
    struct capref frame = new_frame(8 * PAGE);
    struct memobj m;
    struct vregion region;
    CHECK_ERROR(memobj_create_one_frame_lazy(&m, PAGE, frame, 100), ERR_INVALID_ARGS);
    CHECK_OK(memobj_create_one_frame_lazy(&m, 8 * PAGE, frame, 3 * PAGE));
    volatile char *base = map_whole(&region, &m);
    base[4 * PAGE] = 1;
    CHECK(!is_mapped(base + 2 * PAGE) && is_mapped(base + 3 * PAGE) && !is_mapped(base + 6 * PAGE));
    CHECK_OK(m.f.protect(&m, &region, 7 * PAGE, PAGE, VREGION_FLAGS_READ));
    CHECK(writable(base + 6 * PAGE) && readable(base + 7 * PAGE) && !writable(base + 7 * PAGE));
    CHECK(physical_address(base + 7 * PAGE) == base_of(frame) + 7 * PAGE);

    /* A fault that mapping cannot cure reaches the handler. */
    CHECK_OK(cap_destroy(frame));
    CHECK(!readable(base) && !readable(base + 4 * PAGE));
    CHECK_OK(memobj_destroy_anon(&m, false));
}

static void single_pinned_and_fixed(void)
{
    struct capref frame = new_frame(2 * PAGE);
    struct memobj m;
    struct vregion region;
    struct vregion second;
    CHECK_OK(memobj_create_single_mapping(&m, PAGE));
    map_whole(&region, &m);
    CHECK_ERROR(vregion_map(&second, get_current_vspace(), &m, 0, PAGE, RW),
                LIB_ERR_MEMOBJ_SINGLE_REGION);
    CHECK_OK(memobj_destroy_anon(&m, false));

    CHECK_OK(memobj_create_pinned(&m, 4 * PAGE));
    CHECK_ERROR(m.f.fill(&m, 0, frame, PAGE), LIB_ERR_VREGION_NOT_FOUND);
    volatile char *base = map_whole(&region, &m);
    CHECK_ERROR(m.f.fill(&m, PAGE, frame, 3 * PAGE), SYS_ERR_FRAME_OFFSET_INVALID);
    CHECK_OK(m.f.fill(&m, PAGE, frame, PAGE));
    CHECK(writable(base + PAGE) && !readable(base));
    CHECK_ERROR(m.f.unfill(&m, PAGE, NULL, NULL), LIB_ERR_VREGION_PINNED);
    CHECK_OK(memobj_destroy_anon(&m, false));

    CHECK_OK(memobj_create_fixed(&m, 3, 2 * PAGE));
    base = map_whole(&region, &m);
    CHECK_ERROR(m.f.fill(&m, PAGE, frame, 2 * PAGE), LIB_ERR_MEMOBJ_WRONG_OFFSET);
    CHECK_ERROR(m.f.fill(&m, 0, frame, PAGE), LIB_ERR_MEMOBJ_WRONG_OFFSET);
    CHECK_OK(m.f.fill(&m, 4 * PAGE, frame, 2 * PAGE));
    CHECK_OK(m.f.pagefault(&m, &region, 4 * PAGE, 0));
    CHECK(writable(base + 5 * PAGE));
    CHECK_OK(memobj_destroy_anon(&m, true));
}

static void stripes(void)
{
    struct capref frames[] = {new_frame(8 * PAGE), new_frame(8 * PAGE), new_frame(8 * PAGE)};
    struct memobj m;
    struct vregion region;
    CHECK_OK(memobj_create_numa(&m, 23 * PAGE, frames, 3, 2 * PAGE));
    volatile char *base = map_whole(&region, &m);
    for (size_t page = 23; page-- > 0;) {
        base[page * PAGE] = 1;
        CHECK(physical_address(base + page * PAGE) ==
              base_of(frames[page / 2 % 3]) + (page / 6 * 2 + page % 2) * PAGE);
    }
    CHECK_OK(memobj_destroy_anon(&m, true));
}

static errval_t number_page(struct memobj *memobj, struct vregion *region, genvaddr_t offset,
                            vm_fault_type_t type)
{
    size_t page = offset / PAGE;
    if (page == 3)
        return LIB_ERR_MEMOBJ_WRONG_OFFSET;
    struct capref frame = new_frame(PAGE);
    char *contents;
    CHECK_OK(vspace_map_one_frame((void **)&contents, PAGE, frame, NULL, NULL));
    contents[0] = (char)page;
    CHECK_OK(vspace_unmap(contents));
    CHECK_OK(memobj->f.fill(memobj, page * PAGE, frame, PAGE));
    return memobj_map_filled(memobj, region, offset, type);
}

static void an_object_of_ones_own(void)
{
    struct memobj m;
    struct vregion region;
    CHECK_OK(memobj_create_on_demand(&m, 100 * PAGE, number_page));
    volatile char *base = map_whole(&region, &m);
    CHECK(base[77 * PAGE] == 77 && base[2 * PAGE] == 2 && !readable(base + 3 * PAGE));
    CHECK_OK(memobj_destroy_anon(&m, true));
}

static int touch_all(void *base)
{
    for (size_t page = 0; page < 2000; page++)
        __atomic_fetch_add((char *)base + page * PAGE, 1, __ATOMIC_RELAXED);
    return 0;
}

static void touch_all_from_three_threads(void *base)
{
    struct thread *others[] = {thread_create(touch_all, base), thread_create(touch_all, base)};
    touch_all(base);
    CHECK_OK(thread_join(others[0], NULL));
    CHECK_OK(thread_join(others[1], NULL));
}

static void demand_zero(void)
{
    char *base;
    genpaddr_t before = free_bytes();
    CHECK_OK(vspace_map_demand_zero((void **)&base, 1000 * GIB, RW));
    CHECK(((volatile char *)base)[999 * GIB] == 0 && !is_mapped(base));
    touch_all_from_three_threads(base);
    for (size_t page = 0; page < 2000; page++)
        CHECK(base[page * PAGE] == 3);
    CHECK_OK(vspace_unmap(base));
    CHECK(free_bytes() + MIB > before && !readable(base));

    CHECK_OK(vspace_map_demand_zero((void **)&base, 3 * MIB, RW | VREGION_FLAGS_LARGE));
    CHECK(writable(base + MIB) && writable(base + 2 * MIB));
    CHECK(run_at(base).size == 2 * MIB && run_at(base + 2 * MIB).size == PAGE);
    CHECK_OK(vspace_unmap(base));
}

static void copy_on_write(void)
{
    struct capref frame = new_frame(2048 * PAGE);
    struct capref read_only;
    char *original;
    char *copy;
    CHECK_OK(slot_alloc(&read_only));
    CHECK_OK(cap_mint(read_only, frame, CAPRIGHTS_READ, 0));
    CHECK_OK(vspace_map_one_frame((void **)&original, 2048 * PAGE, frame, NULL, NULL));
    memset(original, 10, 2048 * PAGE);
    CHECK_OK(vspace_map_copy_on_write((void **)&copy, 2048 * PAGE, read_only, RW));
    touch_all_from_three_threads(copy);
    for (size_t page = 0; page < 2048; page++) {
        CHECK(original[page * PAGE] == 10 && copy[page * PAGE + PAGE - 1] == 10);
        CHECK(copy[page * PAGE] == (page < 2000 ? 13 : 10));
        CHECK((physical_address(copy + page * PAGE) == base_of(frame) + page * PAGE) ==
              (page >= 2000));
    }

    volatile char *last = copy + 2047 * PAGE;
    CHECK(mprotect((void *)last, PAGE, PROT_READ) == 0 && !writable(last));
    CHECK(mprotect((void *)last, PAGE, PROT_READ | PROT_WRITE) == 0);
    *last = 1;
    CHECK(((volatile char *)original)[2047 * PAGE] == 10);
    CHECK_OK(vspace_unmap(copy));
    CHECK_OK(vspace_unmap(original));
}

static void posix_mappings(void)
{
    static _Alignas(PAGE) char variable[2 * PAGE];
    char *base = mmap(NULL, 10 * PAGE, PROT_NONE, ANONYMOUS, -1, 0);
    CHECK(base != MAP_FAILED && !readable(base));
    CHECK(mprotect(base + PAGE, 8 * PAGE, PROT_READ | PROT_WRITE) == 0 && !is_mapped(base + PAGE));
    memset(base + PAGE, 5, 7 * PAGE);
    CHECK(mprotect(base + 7 * PAGE, 3 * PAGE, PROT_READ) == 0);
    CHECK(writable(base + 6 * PAGE) && !writable(base + 7 * PAGE) && !writable(base + 8 * PAGE));
    CHECK(readable(base + 9 * PAGE) && !readable(base));

    CHECK(munmap(base + 2 * PAGE, PAGE) == 0 && !readable(base + 2 * PAGE) && base[3 * PAGE] == 5);
    CHECK(mprotect(base, 4 * PAGE, PROT_NONE) == -1 && errno == ENOMEM && writable(base + PAGE));
    CHECK(mmap(base + 2 * PAGE, 2 * PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0) ==
          base + 2 * PAGE);
    CHECK(((volatile char *)base)[3 * PAGE] == 0 && base[4 * PAGE] == 5);
    CHECK(munmap(base, 10 * PAGE) == 0 && !vspace_get_region(get_current_vspace(), base + PAGE));

    base = mmap((void *)FREE_ADDRESSES, 6 * MIB, PROT_READ | PROT_WRITE,
                ANONYMOUS | MAP_POPULATE | MAP_HUGETLB, -1, 0);
    CHECK(base == (void *)FREE_ADDRESSES && run_at(base).size == 6 * MIB);
    CHECK(munmap(base + PAGE, 3 * MIB) == 0 && writable(base) && !readable(base + 3 * MIB));
    CHECK(writable(base + 3 * MIB + PAGE) && munmap(base, 6 * MIB) == 0);

    CHECK(mprotect(variable, PAGE, PROT_READ) == 0 && !writable(variable));
    CHECK(writable(variable + PAGE) && munmap(variable, PAGE) == -1 && errno == EINVAL);
    CHECK(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0) == MAP_FAILED && errno == EINVAL);
    CHECK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, 1, 0) == MAP_FAILED && errno == ENODEV);
    CHECK(mmap(NULL, 64 * GIB, PROT_READ, ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED);
    CHECK(errno == ENOMEM && munmap(variable + 1, PAGE) == -1);
}

static void check_status(const struct page_status *status, size_t read_every, size_t write_every)
{
    for (size_t page = 0; page < status->pages; page++) {
        bool written = write_every && page % write_every == 0;
        bool accessed = written || (read_every && page % read_every == 0);
        CHECK(!!(status->entries[page] & PTABLE_DIRTY) == written);
        CHECK(!!(status->entries[page] & PTABLE_ACCESSED) == accessed);
    }
}

static void status_bits(void)
{
    char *block = malloc(6 * MIB);
    volatile char *base = block + 5 * PAGE;
    struct page_status status;
    CHECK_OK(page_status_open(&status, (void *)base, 5 * MIB));
    CHECK(!writable((void *)status.entries) && mprotect(block + 6 * PAGE, PAGE, PROT_READ) == 0);
    CHECK((status.entries[600] & PTABLE_ADDRESS_MASK) == physical_address(base + 600 * PAGE));
    /* Without the flush, the second round would set no bits. */
    for (int round = 0; round < 2; round++) {
        CHECK_OK(page_status_clear(&status, 0, status.pages, PTABLE_ACCESSED | PTABLE_DIRTY));
        check_status(&status, 0, 0);
        for (size_t page = 0; page < status.pages; page++) {
            if (page % 7 == 0)
                base[page * PAGE] = 1;
            else if (page % 3 == 0)
                (void)base[page * PAGE];
        }
        check_status(&status, 3, 7);
    }
    CHECK_OK(page_status_clear(&status, 7, 1, PTABLE_DIRTY));
    CHECK((status.entries[7] & (PTABLE_ACCESSED | PTABLE_DIRTY)) == PTABLE_ACCESSED);
    base[7 * PAGE] = 2;
    check_status(&status, 3, 7);
    CHECK(!writable(base + PAGE));
    CHECK_ERROR(page_status_clear(&status, 1, status.pages, PTABLE_DIRTY), ERR_INVALID_ARGS);
    CHECK_OK(page_status_close(&status));
    CHECK_ERROR(page_status_close(&status), LIB_ERR_VREGION_NOT_FOUND);
    free(block);
}

static struct capref new_table(struct capref parent, capaddr_t index, enum objtype type)
{
    struct capref table = new_slot();
    CHECK_OK(vnode_create(table, type));
    if (!capref_is_null(parent))
        CHECK_OK(vnode_map(parent, table, index, PTABLE_ACCESS_DEFAULT, 0, 1, new_slot()));
    return table;
}

static void switching_the_root_table(void)
{
    struct capref root = new_table(NULL_CAP, 0, ObjType_VNode_x86_64_pml4);
    struct capref image = new_slot();
    CHECK_OK(pmap_copy_table(image, &root, ObjType_VNode_x86_64_pdpt));
    CHECK_OK(vnode_map(root, image, 0, PTABLE_ACCESS_ALL, 0, 1, new_slot()));
    CHECK_ERROR(
        pmap_copy_table(new_slot(), (void *)(FREE_ADDRESSES * 3 / 2), ObjType_VNode_x86_64_ptable),
        LIB_ERR_PMAP_NOT_MAPPED);

    struct capref frame = new_frame(2 * MIB);
    struct capref pdpt = new_table(root, 9, ObjType_VNode_x86_64_pdpt);
    struct capref pdir = new_table(pdpt, 0, ObjType_VNode_x86_64_pdir);
    CHECK_OK(vnode_map(pdir, frame, 0, PTABLE_ACCESS_DEFAULT, 0, 1, new_slot()));

    /* The heap is not mapped under the new root, so no event may be handled there. */
    volatile char *elsewhere = (char *)(9UL << 39);
    dispatcher_handle_t handle = disp_disable();
    errval_t err = invoke_dispatcher_set_root(cap_dispatcher, root);
    if (err_is_ok(err))
        elsewhere[MIB] = 77;
    invoke_dispatcher_set_root(cap_dispatcher, cap_vroot);
    disp_enable(handle);

    char *here;
    CHECK_OK(vspace_map_one_frame((void **)&here, 2 * MIB, frame, NULL, NULL));
    CHECK(err_is_ok(err) && here[MIB] == 77 && !readable(elsewhere));
}

static bool executable(void *address)
{
    exception_handler_fn old;
    volatile bool survived = false;
    CHECK_OK(thread_set_exception_handler(end_probe, &old, NULL, NULL, NULL, NULL));
    if (setjmp(*probe_escape()) == 0) {
        ((void (*)(void))address)();
        survived = true;
    }
    CHECK_OK(thread_set_exception_handler(old, NULL, NULL, NULL, NULL, NULL));
    return survived;
}

static uint64_t entry_at(const void *address)
{
    struct mapped_pages pages;
    CHECK_OK(invoke_dispatcher_find_pages(cap_dispatcher, (genvaddr_t)address, &pages));
    return pages.entry;
}

/* One directory, with a page that allows everything, is linked three times. */
static void links_limit_the_pages_below(void)
{
    enum { RETURN_INSTRUCTION = 0xc3 };
    const uint64_t links[] = {PTABLE_ACCESS_ALL, PTABLE_ACCESS_DEFAULT, PTABLE_USER_SUPERVISOR};
    struct capref pdpt = new_table(NULL_CAP, 0, ObjType_VNode_x86_64_pdpt);
    struct capref pdir = new_table(NULL_CAP, 0, ObjType_VNode_x86_64_pdir);
    CHECK_OK(vnode_map(cap_vroot, pdpt, 13, PTABLE_ACCESS_ALL, 0, 1, new_slot()));
    CHECK_OK(vnode_map(pdir, new_frame(2 * MIB), 0, PTABLE_ACCESS_ALL, 0, 1, new_slot()));
    uint8_t *pages[ARRAY_LENGTH(links)];
    for (unsigned i = 0; i < ARRAY_LENGTH(links); i++) {
        CHECK_OK(vnode_map(pdpt, pdir, i, links[i], 0, 1, new_slot()));
        pages[i] = (uint8_t *)(13UL << 39) + i * GIB;
        CHECK((entry_at(pages[i]) & PTABLE_ACCESS_DEFAULT) == links[i]);
    }
    *(volatile uint8_t *)pages[0] = RETURN_INSTRUCTION;
    CHECK(writable(pages[0]) && executable(pages[0]));
    CHECK(writable(pages[1]) && !executable(pages[1]));
    CHECK(!writable(pages[2]) && executable(pages[2]));
}

static void memory_types_outlast_protection(void)
{
    const struct {
        vregion_flags_t flag;
        uint64_t attr;
    } types[] = {{VREGION_FLAGS_NOCACHE, PTABLE_CACHE_DISABLED},
                 {VREGION_FLAGS_WRITE_COMBINING, PTABLE_WRITE_COMBINING}};
    for (unsigned i = 0; i < ARRAY_LENGTH(types); i++) {
        char *pages;
        CHECK_OK(vspace_map_one_frame_attr((void **)&pages, 2 * PAGE, new_frame(2 * PAGE),
                                           VREGION_FLAGS_READ_WRITE | types[i].flag, NULL, NULL));
        CHECK(mprotect(pages, PAGE, PROT_READ) == 0 && !writable(pages) && writable(pages + PAGE));
        for (char *page = pages; page < pages + 2 * PAGE; page += PAGE)
            CHECK(entry_at(page) & types[i].attr && run_at(page).flags & types[i].flag);
    }
}

/* The child maps a frame into the parent's table, and writes to the parent's page through it. */
static int use_parents_subtree(void)
{
    struct cnoderef given = build_cnoderef(cap_argcn, CNODE_TYPE_OTHER);
    struct capref pdpt = {given, 0};
    struct capref pdir = {given, 1};
    CHECK_OK(vnode_map(cap_vroot, pdpt, 11, PTABLE_ACCESS_DEFAULT, 0, 1, new_slot()));
    CHECK_OK(vnode_map(pdir, new_frame(2 * MIB), 1, PTABLE_ACCESS_DEFAULT, 0, 1, new_slot()));
    volatile char *shared = (char *)(11UL << 39);
    shared[2 * MIB] = 1;
    shared[0] = 1;
    while (shared[0] == 1)
        thread_yield();
    return shared[2 * MIB];
}

static void sharing_a_subtree(void)
{
    struct capref pdpt = new_table(cap_vroot, 10, ObjType_VNode_x86_64_pdpt);
    struct capref pdir = new_table(pdpt, 0, ObjType_VNode_x86_64_pdir);
    CHECK_OK(vnode_map(pdir, new_frame(2 * MIB), 0, PTABLE_ACCESS_DEFAULT, 0, 1, new_slot()));
    struct capref argcn;
    struct cnoderef given;
    CHECK_OK(cnode_create_l2(&argcn, &given));
    CHECK_OK(cap_copy((struct capref){given, 0}, pdpt));
    CHECK_OK(cap_copy((struct capref){given, 1}, pdir));

    char *words[] = {"library_objects", "child", NULL};
    struct capref child;
    uint8_t status;
    CHECK_OK(spawn_program_with_caps(0, words[0], words, NULL, NULL_CAP, argcn, 0, &child));
    volatile char *shared = (char *)(10UL << 39);
    while (shared[0] == 0)
        thread_yield();
    shared[2 * MIB] += 41;
    shared[0] = 2;
    CHECK_OK(spawn_wait(child, &status, false));
    CHECK(status == 42 && readable(shared) && !readable(shared + 2 * MIB));
}

int main(int argc, char *argv[])
{
    (void)argv;
    if (argc == 2)
        return use_parents_subtree();
    RUN(lazy_one_frame);
    RUN(single_pinned_and_fixed);
    RUN(stripes);
    RUN(an_object_of_ones_own);
    RUN(demand_zero);
    RUN(copy_on_write);
    RUN(posix_mappings);
    RUN(status_bits);
    RUN(switching_the_root_table);
    RUN(links_limit_the_pages_below);
    RUN(memory_types_outlast_protection);
    RUN(sharing_a_subtree);
    return all_passed();
}
