/* Which tag a dispatcher gets in the TLB. */
#include "fixture.h"

#include "vm/tlb.h"

#define TAGS 70 /* more than one word of the bitmap */
#define DISPATCHER(index) SLOT(10 + (index))

static struct dcb *configure(unsigned index)
{
    genpaddr_t base = make(DISPATCHER(index), ObjType_Dispatcher, OBJSIZE_DISPATCHER);
    assert_ok(CALL(INVOKE_DISPATCHER_CONFIGURE, DISPATCHER(index), SYSTEM(HOST_SLOT_CSPACE),
                   SYSTEM(HOST_SLOT_VROOT), SYSTEM(HOST_SLOT_FRAME + 2), CAPREF_NULL));
    return phys_to_virt(base);
}

static unsigned tag_of(const struct dcb *dcb)
{
    unsigned tag = dcb->translation & TLB_TAGS_MAX;
    assert_int_equal(tag != 0, (dcb->translation & TRANSLATION_KEEPS_ENTRIES) != 0);
    return tag;
}

TEST(tags_are_distinct_until_they_run_out_and_are_flushed_before_reuse)
{
    host.core.config.tlb_tags = TAGS;
    for (unsigned i = 0; i < TAGS; i++)
        assert_int_equal(tag_of(configure(i)), i + 1);
    assert_int_equal(tag_of(configure(TAGS)), 0);

    assert_ok(CALL(INVOKE_DISPATCHER_STOP, DISPATCHER(TAGS)));
    assert_ok(CALL(INVOKE_DISPATCHER_STOP, DISPATCHER(63)));
    uint64_t flushes = host_machine.tlb_flushes;
    assert_int_equal(tag_of(configure(TAGS + 1)), 64);
    assert_int_equal(host_machine.tlb_flushes, flushes + 1);
    assert_int_equal(tag_of(configure(TAGS + 2)), 0);
}

TEST(a_new_root_gets_another_tag)
{
    host.core.config.tlb_tags = TAGS;
    const struct dcb *dcb = configure(0);
    make(SLOT(1), ObjType_VNode_x86_64_pml4, PAGE);
    assert_ok(CALL(INVOKE_DISPATCHER_SET_ROOT, DISPATCHER(0), SLOT(1)));
    assert_int_equal(tag_of(dcb), 2);
    assert_int_equal(tag_of(configure(1)), 1);
}

TEST(a_selective_flush_is_made_whole_at_the_next_switch_if_there_are_tags)
{
    make(SLOT(1), ObjType_VNode_x86_64_ptable, PAGE);
    make(SLOT(2), ObjType_Frame, PAGE);
    assert_ok(MAP(SLOT(1), SLOT(2), 1, 1, PTABLE_ACCESS_DEFAULT, 0, SLOT(3)));
    for (unsigned tags = 0; tags <= 1; tags++) {
        host.core.config.tlb_tags = tags;
        assert_ok(CALL(INVOKE_MAPPING_PROTECT, SLOT(3), 0, 1, 0, PAGE));
        uint64_t before = host_machine.tlb_flushes;
        for (unsigned switches = 0; switches < 2; switches++) {
            tlb_after_switch(&host.core);
            assert_int_equal(host_machine.tlb_flushes - before, tags);
        }
    }
}
