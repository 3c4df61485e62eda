/* What a check needs, and what a back end, a machine or the command line offers. Freestanding. */
#pragma once

#include "base/freestanding.h"

typedef uint64_t need_set;

#define NEED(bit) (UINT64_C(1) << (bit))

/* Capabilities of a back end, beyond counting. */
#define NEEDS_SAMPLING NEED(0)
#define NEEDS_SAMPLED_REGISTERS NEED(1) /* a sample's iterations_left is known */
#define NEEDS_SAMPLER_TOTALS NEED(2)    /* an event that samples can be read too */
#define NEEDS_PERIOD_CHANGE NEED(3)     /* of a running event */
#define NEEDS_FREQUENCY NEED(4)
#define NEEDS_SIGNALS NEED(5)     /* one for each sample, and enable_for */
#define NEEDS_LOSS_COUNTS NEED(6) /* lost samples and throttling are reported */
#define NEEDS_PRECISE NEED(7)
#define NEEDS_BRANCH_RECORDS NEED(8)
#define NEEDS_CALLCHAINS NEED(9)
#define NEEDS_CHAIN_LIMIT NEED(10) /* max_frames can be set for each event */
#define NEEDS_STACK_COPIES NEED(11)
#define NEEDS_TIMES NEED(12) /* enabled and running are in nanoseconds */
#define NEEDS_MULTIPLEXING NEED(13)
#define NEEDS_GENERIC_EVENTS NEED(14)
#define NEEDS_PROCESSES NEED(15)  /* tasks, page faults, system calls and a choice of CPU */
#define NEEDS_REGISTERS NEED(16)  /* the PMU's own, as register_backend.h gives them */
#define NEEDS_WHOLE_CPUS NEED(30) /* counting and sampling whatever runs on a CPU */
#define NEEDS_ENABLE_ON_EXEC NEED(31)
#define NEEDS_PERF_EVENT NEED(24) /* Linux's interface itself */

/* What is under test, and where. */
#define NEEDS_PMU NEED(32)
#define NEEDS_BREAKPOINTS NEED(33)
#define NEEDS_SOFTWARE NEED(34) /* page faults and the CPU clock */
#define NEEDS_SUBJECT NEED(35)  /* any of those three */
#define NEEDS_X86 NEED(36)
#define NEEDS_POWER NEED(37)     /* only bare metal says so */
#define NEEDS_SLOTS NEED(40)     /* Intel's fixed counter of issue slots */
#define NEEDS_HYBRID NEED(41)    /* several core types, under an operating system */
#define NEEDS_FIRST_CPU NEED(42) /* on bare metal, the one that can start the others */

/* Options of `run`. */
#define NEEDS_STRESS_RUN NEED(47) /* --stress, for a check whose skip would tell a user nothing */
#define NEEDS_MIGRATION NEED(48)
#define NEEDS_PROFILER NEED(49)
#define NEEDS_ALL_EVENTS NEED(50)
#define NEEDS_EXPECTATIONS NEED(51)
#define NEEDS_THOROUGH NEED(52)
#define NEEDS_EVERY_SOURCE NEED(54) /* there is no --source */
#define NEEDS_KVM NEED(55)
/* For checks of code that all architectures share, which would slow a default run on POWER. */
#define NEEDS_X86_OR_THOROUGH NEED(53)

/* Permissions. */
#define NEEDS_KERNEL NEED(56) /* to count and sample in the kernel */
#define NEEDS_STRESS NEED(57)
#define NEEDS_SYSTEM_WIDE NEED(62) /* to use NEEDS_WHOLE_CPUS */

/*
 * A check that lacks a permission skips, and says how to get it. One that lacks anything else is
 * left out of the run, unless it is asked for by name.
 */
#define PERMISSIONS (~(NEEDS_KERNEL - 1))
