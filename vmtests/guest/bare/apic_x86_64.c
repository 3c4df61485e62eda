/* The local APIC, in the mode that the firmware left it, unless only x2APIC reaches every CPU. */
#include "vmtests/guest/bare/pc.h"

#define APIC_BASE 0x1b
#define BASE_X2APIC (1 << 10)
#define BASE_ENABLED (1 << 11)
#define BASE_ADDRESS 0xfffff000
#define X2APIC_REGISTERS 0x800
#define HAS_X2APIC (1 << 21) /* leaf 1, ECX */
#define XAPIC_BROADCAST 0xff

enum {
    ID = 0x20,
    TASK_PRIORITY = 0x80,
    END_OF_INTERRUPT = 0xb0,
    SPURIOUS = 0xf0,
    COMMAND = 0x300,
    COMMAND_TARGET = 0x310,
    LVT_TIMER = 0x320,
    LVT_THERMAL = 0x330,
    LVT_OVERFLOW = 0x340,
    LVT_LINE_0 = 0x350,
    LVT_LINE_1 = 0x360,
    LVT_ERROR = 0x370,
    TIMER_COUNT = 0x380,
    TIMER_DIVIDER = 0x3e0,
};

#define SOFTWARE_ENABLED (1 << 8)
#define MASKED (1 << 16)
#define DIVIDE_BY_ONE 0xb
#define COMMAND_INIT 0x4500
#define COMMAND_START_UP 0x4600

#define FIRST_PIC_MASK 0x21
#define SECOND_PIC_MASK 0xa1
#define DELAY_PORT 0x80

#define INIT_MICROSECONDS 10000
#define START_UP_MICROSECONDS 200
#define START_UP_TRIES 10000

static uint64_t base;

static volatile uint32_t *mapped(unsigned offset)
{
    return (volatile uint32_t *)((base & BASE_ADDRESS) + offset);
}

static uint32_t apic_read(unsigned offset)
{
    return base & BASE_X2APIC ? msr_read(X2APIC_REGISTERS + offset / 16) : *mapped(offset);
}

static void apic_write(unsigned offset, uint32_t value)
{
    if (base & BASE_X2APIC)
        msr_write(X2APIC_REGISTERS + offset / 16, value);
    else
        *mapped(offset) = value;
}

/* The first CPU chooses the mode, and the others follow. */
void apic_open(uint32_t highest_id)
{
    static const unsigned unwanted[] = {LVT_TIMER, LVT_THERMAL, LVT_LINE_0, LVT_LINE_1, LVT_ERROR};
    uint64_t own = msr_read(APIC_BASE) | BASE_ENABLED;

    msr_write(APIC_BASE, own);
    if (!base)
        base =
            own | (highest_id >= XAPIC_BROADCAST && cpuid(1, 0).ecx & HAS_X2APIC ? BASE_X2APIC : 0);
    msr_write(APIC_BASE, own | (base & BASE_X2APIC));

    port_write(FIRST_PIC_MASK, 0xff);
    port_write(SECOND_PIC_MASK, 0xff);
    apic_write(SPURIOUS, SOFTWARE_ENABLED | SPURIOUS_VECTOR);
    for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++)
        apic_write(unwanted[i], MASKED | SPURIOUS_VECTOR);
    /* This holds back whatever devices the firmware left routed here. */
    apic_write(TASK_PRIORITY, LVTPC_VECTOR - 16);
    apic_mask_overflow(false);
}

uint32_t apic_own_id(void)
{
    return base & BASE_X2APIC ? apic_read(ID) : apic_read(ID) >> 24;
}

void apic_end_interrupt(void)
{
    apic_write(END_OF_INTERRUPT, 0);
}

void apic_mask_overflow(bool masked)
{
    apic_write(LVT_OVERFLOW, LVTPC_VECTOR | (masked ? MASKED : 0));
}

uint32_t apic_read_lvt(uint32_t number)
{
    return apic_read(16 * (number - X2APIC_REGISTERS));
}

void apic_write_lvt(uint32_t number, uint32_t value)
{
    apic_write(16 * (number - X2APIC_REGISTERS), value);
}

void apic_start_timer(uint32_t ticks)
{
    apic_write(TIMER_DIVIDER, DIVIDE_BY_ONE);
    apic_write(LVT_TIMER, TIMER_VECTOR);
    apic_write(TIMER_COUNT, ticks);
}

/* A write to this port takes about a microsecond. The pause lets an emulator run another CPU. */
static void delay(unsigned microseconds)
{
    for (unsigned i = 0; i < microseconds; i++)
        port_write(DELAY_PORT, 0);
    __asm__ volatile("pause");
}

static void send(uint32_t id, uint32_t command)
{
    __asm__ volatile("mfence; lfence" : : : "memory");
    if (base & BASE_X2APIC) {
        msr_write(X2APIC_REGISTERS + COMMAND / 16, (uint64_t)id << 32 | command);
    } else {
        apic_write(COMMAND_TARGET, id << 24);
        apic_write(COMMAND, command);
    }
}

static void reset_cpu(uint32_t id)
{
    send(id, COMMAND_INIT);
    delay(INIT_MICROSECONDS);
}

/* A CPU that has started ignores further start-up messages. */
bool apic_start_cpu(uint32_t id, const volatile bool *started)
{
    if (id >= XAPIC_BROADCAST && !(base & BASE_X2APIC))
        return false;
    reset_cpu(id);
    for (int i = 0; i < START_UP_TRIES && !*started; i++) {
        send(id, COMMAND_START_UP | TRAMPOLINE_ADDRESS >> 12);
        delay(START_UP_MICROSECONDS);
    }
    if (!*started)
        reset_cpu(id);
    return *started;
}
