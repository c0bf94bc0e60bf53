/* Calls to the device server. Each claim has a binding of its own, whose end is the claim's. */
#include <driftfish/device.h>
#include <driftfish/spawn.h>
#include <driftfish/system/library.h>
#include <driftfish/system/placement.h>
#include <driftfish/system/runtime.h>
#include <if/sys_devices_defs.h>

const struct capref cap_device_authority =
    CAPREF_INIT(ROOTCN_SLOT_INHERITCN, DEVICE_AUTHORITY_SLOT);

struct mapped_registers {
    struct mapped_registers *next;
    struct capref frame;
    void *address;
};

struct device {
    struct sys_devices_binding *server;
    struct device_info info;
    struct mapped_registers *registers;
};

#define CALL(device, name, ...) (device)->server->rpc_tx_vtbl.name((device)->server, ##__VA_ARGS__)

static errval_t bind_to_server(struct sys_devices_binding **server)
{
    return sys_devices_bind_blocking(driftfish_service_iref(SERVICE_DEVICES), NULL, server);
}

static struct device_info public_info(const sys_devices_info_t *info)
{
    return (struct device_info){
        .address = info->address,
        .vendor = info->vendor,
        .product = info->product,
        .class_code = info->class_code,
        .is_claimed = info->is_claimed,
        .is_bus_master = info->is_bus_master,
        .is_confined = info->is_confined,
        .exposure = info->exposure,
        .dma_faults = info->dma_faults,
        .last_fault_address = info->last_fault_address,
    };
}

errval_t device_describe(uint32_t index, struct device_info *info)
{
    static PER_CORE struct thread_mutex lock;
    static PER_CORE struct sys_devices_binding *server;
    libos_stay();
    thread_mutex_lock(&lock);
    errval_t err = server ? SYS_ERR_OK : bind_to_server(&server);
    thread_mutex_unlock(&lock);
    sys_devices_info_t answer;
    if (err_is_ok(err))
        err = server->rpc_tx_vtbl.describe(server, index, &answer);
    libos_stay_no_longer();
    if (err_is_ok(err))
        *info = public_info(&answer);
    return err;
}

errval_t device_find(uint16_t vendor, uint16_t product, uint32_t index, struct device_info *info)
{
    for (uint32_t i = 0;; i++) {
        struct device_info each;
        errval_t err = device_describe(i, &each);
        if (err_is_fail(err))
            return err;
        if (each.vendor == vendor && each.product == product && index-- == 0) {
            *info = each;
            return SYS_ERR_OK;
        }
    }
}

static errval_t claim(struct capref authority, bool is_line, uint32_t which, struct device **ret)
{
    struct capability identity;
    if (err_is_fail(cap_direct_identify(authority, &identity)) || identity.type != ObjType_ID)
        return DEVICE_ERR_NO_AUTHORITY;
    struct device *device = calloc(1, sizeof *device);
    errval_t err = device ? bind_to_server(&device->server) : LIB_ERR_MALLOC_FAIL;
    if (err_is_fail(err)) {
        free(device);
        return err;
    }
    sys_devices_info_t info = {.is_claimed = true};
    err = is_line ? CALL(device, claim_line, authority, which)
                  : CALL(device, claim, authority, which, &info);
    if (err_is_fail(err)) {
        device_release(device);
        return err;
    }
    device->info = public_info(&info);
    *ret = device;
    return SYS_ERR_OK;
}

errval_t device_claim(struct capref authority, uint32_t address, struct device **device)
{
    return claim(authority, false, address, device);
}

errval_t device_claim_line(struct capref authority, uint32_t line, struct device **device)
{
    return claim(authority, true, line, device);
}

void device_release(struct device *device)
{
    if (device == NULL)
        return;
    for (struct mapped_registers *next, *each = device->registers; each; each = next) {
        next = each->next;
        vspace_unmap(each->address);
        cap_drop(each->frame);
        free(each);
    }
    /* Closing the binding would do the same, but not before this returns. */
    CALL(device, release);
    device->server->control(device->server, IDC_CONTROL_TEARDOWN);
    free(device);
}

const struct device_info *device_get_info(const struct device *device)
{
    return &device->info;
}

errval_t device_read_config(struct device *device, uint32_t offset, uint32_t *value)
{
    return CALL(device, read_config, offset, value);
}

errval_t device_get_registers(struct device *device, uint32_t bar, uint64_t offset, size_t bytes,
                              struct capref *frame, size_t *frame_offset)
{
    *frame = NULL_CAP;
    return CALL(device, get_registers, bar, offset, bytes, frame, frame_offset);
}

errval_t device_map_registers(struct device *device, uint32_t bar, uint64_t offset, size_t bytes,
                              volatile void **registers)
{
    struct mapped_registers *mapped = calloc(1, sizeof *mapped);
    if (mapped == NULL)
        return LIB_ERR_MALLOC_FAIL;
    size_t start;
    errval_t err = device_get_registers(device, bar, offset, bytes, &mapped->frame, &start);
    if (err_is_ok(err)) {
        err = vspace_map_one_frame_attr(&mapped->address, start + bytes, mapped->frame,
                                        VREGION_FLAGS_READ_WRITE_NOCACHE, NULL, NULL);
    }
    if (err_is_fail(err)) {
        cap_drop(mapped->frame);
        free(mapped);
        return err;
    }
    mapped->next = device->registers;
    device->registers = mapped;
    *registers = (char *)mapped->address + start;
    return SYS_ERR_OK;
}

errval_t device_get_interrupt(struct device *device, uint32_t index, coreid_t core,
                              struct capref *irq)
{
    *irq = NULL_CAP;
    return CALL(device, get_interrupt, index, core, irq);
}

errval_t device_map_dma(struct device *device, struct capref frame, uint64_t *address)
{
    return CALL(device, map_dma, frame, address);
}

errval_t device_unmap_dma(struct device *device, uint64_t address)
{
    return CALL(device, unmap_dma, address);
}

errval_t device_enable(struct device *device)
{
    return CALL(device, enable);
}
