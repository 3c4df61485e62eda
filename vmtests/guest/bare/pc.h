/* The parts of a PC that the x86-64 payload uses. Assembly includes this too. */
#pragma once

#define TIMER_VECTOR 0xf1
#define RETURN_VECTOR 0x80 /* by which user mode comes back */
#define SPURIOUS_VECTOR 0xff

/* Where another CPU begins, in real mode. Boot loaders are done with this page by then. */
#define TRAMPOLINE_ADDRESS 0x8000

#define KERNEL_CODE 0x08
#define KERNEL_DATA 0x10
#define RING_CODE(ring) (0x08 + 0x11 * (ring)) /* each is followed by its ring's data */
#define KERNEL_CODE_32 0x48
#define TASK_STATE 0x50

#ifndef __ASSEMBLER__
#include "harness/counter/platform.h"
#include "vmtests/guest/bare/options.h"

static inline struct cpuid_leaf cpuid(uint32_t leaf, uint32_t subleaf)
{
    struct cpuid_leaf answer;

    __asm__ volatile("cpuid"
                     : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
                     : "a"(leaf), "c"(subleaf));
    return answer;
}

static inline void port_write(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

static inline uint8_t port_read(uint16_t port)
{
    uint8_t value;

    __asm__ volatile("inb %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

/* start_x86_64.S. An access that faults reads 0 and writes nothing. */
uint64_t msr_read(uint32_t number);
void msr_write(uint32_t number, uint64_t value);

/* serial_x86_64.c */
void serial_open(struct serial_port port);

/* apic_x86_64.c */

/* Leaves the overflow interrupt as the only one that can reach this CPU. The ID is the machine's.
 */
void apic_open(uint32_t highest_id);
uint32_t apic_own_id(void);
void apic_end_interrupt(void);
void apic_mask_overflow(bool masked);
/* An entry goes by its x2APIC register's number, in either mode. */
uint32_t apic_read_lvt(uint32_t number);
void apic_write_lvt(uint32_t number, uint32_t value);
/* TIMER_VECTOR comes once, after so many ticks. */
void apic_start_timer(uint32_t ticks);
/* Sends the CPU to the trampoline, and returns whether it then set *started. */
bool apic_start_cpu(uint32_t id, const volatile bool *started);
#endif
