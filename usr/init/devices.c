/* The authority to claim devices is an ID capability that init makes. The device server gets a
 * copy, and serves a claim only if it comes with another copy of the same ID. */
#include "devices.h"

#include "../devices/start.h"
#include <barrelfish_kpi/bootinfo.h>
#include <driftfish/device.h>
#include <driftfish/system/device_grant.h>

static struct capref authority;

static errval_t give_machine(struct cnoderef slots)
{
    errval_t err =
        cap_mint((struct capref){slots, DEVICES_SLOT_AUTHORITY}, authority, DEVICE_MAY_CLAIM, 0);
    if (err_is_ok(err)) {
        err = cap_copy((struct capref){slots, DEVICES_SLOT_IRQS},
                       (struct capref){cnode_task, TASKCN_SLOT_IRQ});
    }
    const struct boot_info *boot = (const struct boot_info *)SYSTEM_AREA_ADDRESS;
    for (cslot_t i = 0, range = 0; i < boot->home_range_count && err_is_ok(err); i++) {
        if (!boot->home_ranges[i].is_device)
            continue;
        err = cap_copy((struct capref){slots, DEVICES_SLOT_RANGES + range},
                       (struct capref){cnode_task, TASKCN_SLOT_DEVICES + range});
        range++;
    }
    return err;
}

errval_t devices_equip(coreid_t core, struct cnoderef slots, const char **argument)
{
    (void)core;
    static char acpi[sizeof "ffffffffffffffff"];
    snprintf(acpi, sizeof acpi, "%" PRIxGENPADDR,
             ((const struct boot_info *)SYSTEM_AREA_ADDRESS)->acpi_rsdp);
    *argument = acpi;
    errval_t err = slot_alloc(&authority);
    if (err_is_ok(err))
        err = kpi_syscall2(SYSCALL_CREATE_ID, capref_address(authority), ObjType_ID).error;
    return err_is_ok(err) ? give_machine(slots) : err;
}

errval_t devices_grant(const struct instance *instance, struct capref *inheritcn)
{
    *inheritcn = NULL_CAP;
    if (!instance->is_trusted)
        return SYS_ERR_OK;
    struct capref dest = {NULL_CNODE, DEVICE_AUTHORITY_SLOT};
    CapRights rights = instance->is_driver ? DEVICE_MAY_CLAIM : DEVICE_IS_TRUSTED;
    errval_t err = cnode_create_l2(inheritcn, &dest.cnode);
    return err_is_ok(err) ? cap_mint(dest, authority, rights, 0) : err;
}

errval_t devices_give_line(struct capref dest, unsigned line, coreid_t core)
{
    struct device *device = NULL;
    struct capref irq = NULL_CAP;
    errval_t err = device_claim_line(authority, line, &device);
    if (err_is_ok(err))
        err = device_get_interrupt(device, 0, core, &irq);
    if (err_is_ok(err)) {
        err = cap_copy(dest, irq);
        cap_destroy(irq);
    }
    if (err_is_fail(err))
        device_release(device);
    return err;
}
